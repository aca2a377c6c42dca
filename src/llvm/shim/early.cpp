// Puts a read that LLVM has made early back behind its test. `../early.rs` says why.
#include "host.h"

#include <llvm/Analysis/Loads.h>
#include <llvm/Analysis/LoopAccessAnalysis.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>

using namespace llvm;
using namespace PatternMatch;

namespace {

constexpr uint64_t PAGE_BYTES = 4096;
// These bound the search from one load.
constexpr unsigned MAX_USES = 64, MAX_BLOCKS = 32, MAX_DEPTH = 8;
constexpr StringLiteral IN_VECTOR_LOOP = "paa.vector", IS_RESTORED = "paa-reads-restored";

// A condition, and the outcome that it must have.
using Test = std::pair<Value *, bool>;
using Tests = SmallVector<Test, 4>;

// LLVM drops the type of a load that it moves.
bool mayBeEarly(LoadInst *load) {
  const DataLayout &layout = load->getModule()->getDataLayout();
  Value *pointer = load->getPointerOperand();
  return load->isSimple() && !load->getMetadata(LLVMContext::MD_tbaa) && !isAlwaysReadable(pointer, layout) &&
         isDereferenceablePointer(pointer, load->getType(), layout);
}

// Whether it may run on any values, such as the zero that stands for a skipped load.
bool isPure(Instruction *own) {
  if (auto *call = dyn_cast<CallBase>(own); call && call->getAttributes().hasAttrSomewhere(Attribute::NoUndef)) return false;
  return !isa<PHINode>(own) && !own->mayReadOrWriteMemory() && isSafeToSpeculativelyExecute(own);
}

// Code generation makes two branches of an `and` or an `or` that a branch tests.
bool becomesBranches(Instruction *own) {
  if (!match(own, m_LogicalOp()) || !own->hasOneUse()) return false;
  return isa<BranchInst>(own->user_back()) || becomesBranches(own->user_back());
}

BasicBlock *blockOf(Use &use) {
  auto *phi = dyn_cast<PHINode>(use.getUser());
  return phi ? phi->getIncomingBlock(use) : cast<Instruction>(use.getUser())->getParent();
}

// Finds the tests that every use of a load lies behind, and that can be made where the load is.
class Search {
  LoadInst *load;
  const DominatorTree &dominators;
  unsigned usesSeen = 0;

  // Only arithmetic is repeated. A second read would miss what a copy keeps in a register.
  bool canCompute(Value *value, unsigned depth = 0) const {
    auto *own = dyn_cast<Instruction>(value);
    if (!own || dominators.dominates(own, load)) return true;
    if (own == load || depth == MAX_DEPTH || isa<FreezeInst, AllocaInst, InvokeInst>(own) || !isPure(own)) return false;
    return all_of(own->operands(), [&](Value *operand) { return canCompute(operand, depth + 1); });
  }

  void add(Tests &tests, Value *condition, bool holds, unsigned depth = 0) const {
    Value *left, *right;
    bool isBoth = holds ? match(condition, m_LogicalAnd(m_Value(left), m_Value(right))) : match(condition, m_LogicalOr(m_Value(left), m_Value(right)));
    if (isBoth && depth < MAX_DEPTH) {
      for (Value *part : {left, right}) add(tests, part, holds, depth + 1);
    } else if (condition->getType()->isIntegerTy(1) && !is_contained(tests, Test(condition, holds)) && canCompute(condition)) {
      tests.emplace_back(condition, holds);
    }
  }

  void addBranches(Tests &tests, Use &use) const {
    const DomTreeNode *node = dominators.getNode(blockOf(use));
    for (unsigned seen = 0; node && seen < MAX_BLOCKS; seen++, node = node->getIDom()) {
      BasicBlock *block = node->getBlock();
      auto *branch = dyn_cast<BranchInst>(block->getTerminator());
      if (branch && branch->isConditional() && branch->getSuccessor(0) != branch->getSuccessor(1))
        for (unsigned side : {0, 1})
          if (dominators.dominates(BasicBlockEdge(block, branch->getSuccessor(side)), use)) add(tests, branch->getCondition(), side == 0);
      if (block == load->getParent()) break;
    }
  }

  // `mayBePoison` says whether a skipped load may make the value poison, which passes through an `and` whatever its other side.
  Tests before(Use &use, bool mayBePoison) {
    if (++usesSeen > MAX_USES) return {};
    auto *user = cast<Instruction>(use.getUser());
    Tests tests = isPure(user) ? beforeEachUse(user, mayBePoison || canCreatePoison(cast<Operator>(user))) : Tests();
    unsigned place = use.getOperandNo();
    if (isa<SelectInst>(user) && place > 0) add(tests, user->getOperand(0), place == 1);
    if (isa<BinaryOperator>(user) && !mayBePoison && becomesBranches(user))
      add(tests, user->getOperand(1 - place), user->getOpcode() == Instruction::And);
    addBranches(tests, use);
    return tests;
  }

  Tests beforeEachUse(Instruction *value, bool mayBePoison = false) {
    std::optional<Tests> common;
    for (Use &use : value->uses()) {
      Tests own = before(use, mayBePoison);
      if (common) erase_if(own, [&](Test test) { return !is_contained(*common, test); });
      if ((common = own)->empty()) break;
    }
    return common.value_or(Tests());
  }

  Value *compute(Value *value, DenseMap<Value *, Value *> &copies) const {
    auto *own = dyn_cast<Instruction>(value);
    if (!own || dominators.dominates(own, load)) return value;
    if (Value *known = copies.lookup(own)) return known;
    Instruction *copy = own->clone();
    for (Use &operand : copy->operands()) operand = compute(operand, copies);
    return copies[own] = IRBuilder<>(load).Insert(copy);
  }

  // The last block that all uses of the value lie behind. Null if it has none.
  BasicBlock *lastBeforeUses(Instruction *value) {
    BasicBlock *last = nullptr;
    for (Use &use : value->uses()) {
      if (++usesSeen > MAX_USES) return load->getParent();
      BasicBlock *own = isPure(cast<Instruction>(use.getUser())) ? lastBeforeUses(cast<Instruction>(use.getUser())) : blockOf(use);
      if (own && dominators.isReachableFromEntry(own)) last = last ? dominators.findNearestCommonDominator(last, own) : own;
    }
    return last;
  }

  // The blocks on the ways from the load to `target`. Empty if one of them writes.
  SmallSetVector<BasicBlock *, 8> waysTo(BasicBlock *target) const {
    auto writes = [](Instruction &own) { return own.mayWriteToMemory() && !isAssumeLikeIntrinsic(&own); };
    SmallSetVector<BasicBlock *, 8> blocks(pred_begin(target), pred_end(target));
    for (size_t index = 0; index < blocks.size(); index++) {
      BasicBlock *block = blocks[index];
      bool isFirst = block == load->getParent();
      if (index == MAX_BLOCKS || std::any_of(isFirst ? load->getIterator() : block->begin(), block->end(), writes)) return {};
      if (!isFirst) blocks.insert(pred_begin(block), pred_end(block));
    }
    return blocks;
  }

  bool isAmongTests(BasicBlock *block, BasicBlock *target) const {
    auto *branch = dyn_cast<BranchInst>(block->getTerminator());
    return branch && branch->isConditional() && canCompute(branch->getCondition()) &&
           any_of(successors(block), [&](BasicBlock *next) { return dominators.dominates(BasicBlockEdge(block, next), target); });
  }

 public:
  Search(LoadInst *load, const DominatorTree &dominators) : load(load), dominators(dominators) {}

  Tests tests() { return mayBeEarly(load) ? beforeEachUse(load) : Tests(); }

  // Whether code generation may move the load behind a branch that `tests` leaves out. It moves none past a write or into a loop.
  bool missesTest(const LoopInfo &loops) {
    BasicBlock *last = lastBeforeUses(load);
    for (const DomTreeNode *node = last ? dominators.getNode(last) : nullptr; node && node->getBlock() != load->getParent(); node = node->getIDom()) {
      BasicBlock *target = node->getBlock();
      if (loops.getLoopFor(target) != loops.getLoopFor(load->getParent())) continue;
      auto ways = waysTo(target);
      auto leadsAway = [&](BasicBlock *next) { return next != target && (next == load->getParent() || !ways.contains(next)); };
      if (!ways.empty()) return any_of(ways, [&](BasicBlock *own) { return any_of(successors(own), leadsAway) && !isAmongTests(own, target); });
    }
    return false;
  }

  // Whether all of them pass, worked out just above the load.
  Value *outcome(ArrayRef<Test> tests) const {
    IRBuilder<> builder(load);
    DenseMap<Value *, Value *> copies;
    SmallVector<Value *> parts;
    for (auto [condition, holds] : tests) {
      Value *known = builder.CreateFreeze(compute(condition, copies));
      parts.push_back(holds ? known : builder.CreateNot(known));
    }
    return builder.CreateAnd(parts);
  }
};

// A note is the address `select tests, pointer, poison`, which LLVM itself never leaves.
SelectInst *noteOf(Instruction &own) {
  auto *note = isa<LoadInst>(own) ? dyn_cast<SelectInst>(own.getOperand(0)) : nullptr;
  return note && isa<PoisonValue>(note->getFalseValue()) ? note : nullptr;
}

// Returns the loads that got one.
SmallVector<LoadInst *> addNotes(Function &function, function_ref<bool(LoadInst *)> isInVectorLoop) {
  DominatorTree dominators(function);
  LoopInfo loops(dominators);
  SmallVector<std::tuple<LoadInst *, Tests, bool>> found;
  for (BasicBlock &block : function) {
    // Only a loop can have been spared. Elsewhere a second search would find our guards' reads, which have no type either.
    Loop *loop = loops.getLoopFor(&block);
    if (!dominators.isReachableFromEntry(&block) || (function.hasFnAttribute(IS_RESTORED) && !(loop && loop->isInnermost()))) continue;
    for (Instruction &own : block)
      if (auto *load = dyn_cast<LoadInst>(&own))
        if (Tests tests = Search(load, dominators).tests(); !tests.empty()) found.emplace_back(load, tests, isInVectorLoop(load));
  }
  SmallVector<LoadInst *> loads;
  for (auto &[load, tests, isWide] : found) {
    Value *pointer = load->getPointerOperand(), *passes = Search(load, dominators).outcome(tests);
    Instruction *note = IRBuilder<>(load).Insert(SelectInst::Create(passes, pointer, PoisonValue::get(pointer->getType())));
    if (isWide) note->setMetadata(IN_VECTOR_LOOP, MDNode::get(load->getContext(), {}));
    loads.emplace_back(load)->setOperand(0, note);
  }
  return loads;
}

// LLVM does not flatten a branch that declares an alias scope. This costs no instruction, and goes when the load does.
void keepInBranch(LoadInst *load) {
  MDBuilder scopes(load->getContext());
  MDNode *scope = MDNode::get(load->getContext(), scopes.createAnonymousAliasScope(scopes.createAnonymousAliasScopeDomain()));
  IRBuilder<>(load).CreateNoAliasScopeDeclaration(scope);
  for (unsigned kind : {LLVMContext::MD_alias_scope, LLVMContext::MD_noalias}) load->setMetadata(kind, MDNode::concatenate(load->getMetadata(kind), scope));
}

void dropNote(LoadInst *load) {
  SelectInst *note = noteOf(*load);
  load->setOperand(0, note->getTrueValue());
  RecursivelyDeleteTriviallyDeadInstructions(note);
}

// Returns the two new blocks. A skipped load gives zero, since a guard or a probe may use its value.
std::array<BasicBlock *, 2> restoreBranch(LoadInst *load) {
  BasicBlock *head = load->getParent();
  Instruction *end = SplitBlockAndInsertIfThen(noteOf(*load)->getCondition(), load, false);
  PHINode *merged = IRBuilder<>(load).CreatePHI(load->getType(), 2);
  load->replaceAllUsesWith(merged);
  load->moveBefore(*end->getParent(), end->getIterator());
  merged->addIncoming(load, end->getParent());
  merged->addIncoming(Constant::getNullValue(load->getType()), head);
  dropNote(load);
  keepInBranch(load);
  return {end->getParent(), merged->getParent()};
}

SmallVector<LoadInst *> notedLoads(ArrayRef<BasicBlock *> blocks) {
  SmallVector<LoadInst *> loads;
  for (BasicBlock *block : blocks)
    for (Instruction &own : *block)
      if (noteOf(own)) loads.push_back(cast<LoadInst>(&own));
  return loads;
}

}  // namespace

bool isAlwaysReadable(Value *pointer, const DataLayout &layout) {
  Value *object = getUnderlyingObject(pointer);
  if (auto *global = dyn_cast<GlobalVariable>(object)) return global->isConstant();
  bool mayBeNull, mayBeFreed;
  return isa<Constant>(object) || (isa<AllocaInst>(object) && object->getPointerDereferenceableBytes(layout, mayBeNull, mayBeFreed) < PAGE_BYTES);
}

void restoreNotedReads(SmallVectorImpl<BasicBlock *> &blocks) {
  for (LoadInst *load : notedLoads(blocks)) append_range(blocks, restoreBranch(load));
}

void restoreEarlyReads(Function &function) {
  for (LoadInst *load : addNotes(function, [](LoadInst *) { return false; })) restoreBranch(load);
}

extern "C" {

bool paa_may_be_skipped(Host *host, LoadInst *load) {
  return !Search(load, host->analyses.getResult<DominatorTreeAnalysis>(*load->getFunction())).tests().empty();
}

bool paa_has_stranded_read(Host *host, Function *function) {
  return any_of(instructions(*function), [&](Instruction &own) {
    auto *load = dyn_cast<LoadInst>(&own);
    return load && mayBeEarly(load) &&
           Search(load, host->analyses.getResult<DominatorTreeAnalysis>(*function)).missesTest(host->analyses.getResult<LoopAnalysis>(*function));
  });
}

// Changes no block's edges, and moves no instruction.
void paa_note_early_reads(Host *host, Function *function, bool sparesVectorLoops) {
  addNotes(*function, [&](LoadInst *load) {
    Loop *loop = sparesVectorLoops ? host->analyses.getResult<LoopAnalysis>(*function).getLoopFor(load->getParent()) : nullptr;
    return loop && loop->isInnermost() && loop->getExitingBlock() && host->analyses.getResult<LoopAccessAnalysis>(*function).getInfo(*loop).canVectorizeMemory();
  });
}

void paa_restore_early_reads(Function *function) {
  function->addFnAttr(IS_RESTORED);
  for (LoadInst *load : notedLoads(SmallVector<BasicBlock *>(make_pointer_range(*function))))
    if (noteOf(*load)->getMetadata(IN_VECTOR_LOOP)) dropNote(load);
    else restoreBranch(load);
}
}
