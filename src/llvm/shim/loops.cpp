// Names loops by their source, and finds where to count their iterations.
#include "processor.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/CodeGen/StackProtector.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Support/xxhash.h>
#include <llvm/Transforms/Utils/LoopUtils.h>
#include <llvm/Transforms/Utils/ScalarEvolutionExpander.h>

using namespace llvm;

namespace {

constexpr StringLiteral TAG = "paa.tag", COUNT = "paa.count";
// Each exit of a loop that counts in a register holds code to add it up.
constexpr size_t MAX_EXITS = 4;
constexpr unsigned MAX_COUNT_COST = 8;

ConstantAsMetadata *number(LLVMContext &context, uint64_t value) {
  return ConstantAsMetadata::get(ConstantInt::get(Type::getInt64Ty(context), value));
}

uint64_t numberIn(MDNode *node, unsigned operand) { return mdconst::extract<ConstantInt>(node->getOperand(operand))->getZExtValue(); }

// Leaves out what flags change, and constants that are only passed or stored, such as `__LINE__`.
uint64_t hashOf(Loop *loop) {
  // With `-g`, clang gives the body of an OpenMP region a longer name.
  SmallVector<uint64_t, 64> words{xxh3_64bits(loop->getHeader()->getParent()->getName().split(".omp_outlined").first)};
  for (BasicBlock *block : loop->blocks())
    for (Instruction &instruction : *block) {
      if (isa<BinaryOperator, CmpInst>(instruction)) {
        auto *compare = dyn_cast<CmpInst>(&instruction);
        words.push_back(compare ? compare->getPredicate() << 8 : instruction.getOpcode());
        for (Value *operand : instruction.operands())
          if (auto *constant = dyn_cast<ConstantInt>(operand)) words.push_back(constant->getLimitedValue());
      } else if (auto *call = dyn_cast<CallBase>(&instruction); call && !isa<IntrinsicInst>(call)) {
        words.push_back(call->arg_size());
      }
    }
  return xxh3_64bits({reinterpret_cast<const uint8_t *>(words.data()), words.size_in_bytes()});
}

// LLVM keeps an empty latch if it has hints. So a loop gets its first only where its latch does something.
bool takesTagUnnoticed(Loop *loop) {
  MDNode *hints = loop->getLoopID();
  if (hints && any_of(drop_begin(hints->operands()), [](const MDOperand &hint) { return !isa<DILocation>(hint); })) return true;
  BasicBlock *latch = loop->getLoopLatch();
  return latch && any_of(*latch, [](Instruction &own) { return own.mayWriteToMemory() && !own.isLifetimeStartOrEnd(); });
}

using Add = void (*)(void *context, uint64_t counter, Instruction *anchor, Instruction *point, Value *iterations);

struct Counter {
  Loop *loop;
  uint64_t number;
  bool mayChangeBody;
};

bool mayLeaveUnseen(Loop *loop) {
  return any_of(loop->blocks(), [](BasicBlock *block) {
    return any_of(*block, [](Instruction &own) { return isa<CallBase>(own) && !isGuaranteedToTransferExecutionToSuccessor(&own); });
  });
}

// The iterations of the coming run, if they are cheap to work out before it.
Value *countOnEntry(Host *host, Loop *loop, Instruction *point) {
  Function &function = *point->getFunction();
  auto &evolution = host->analyses.getResult<ScalarEvolutionAnalysis>(function);
  const SCEV *repeats = evolution.getBackedgeTakenCount(loop);
  if (isa<SCEVCouldNotCompute>(repeats) || repeats->getType()->getScalarSizeInBits() > 64) return nullptr;
  const SCEV *count = evolution.getTripCountFromExitCount(repeats, Type::getInt64Ty(function.getContext()), loop);
#if LLVM_VERSION_MAJOR >= 22
  SCEVExpander expander(evolution, "", /*PreserveLCSSA=*/false);
#else
  SCEVExpander expander(evolution, function.getParent()->getDataLayout(), "", /*PreserveLCSSA=*/false);
#endif
  auto &target = host->analyses.getResult<TargetIRAnalysis>(function);
  if (!expander.isSafeToExpandAt(count, point) || expander.isHighCostExpansion(count, loop, MAX_COUNT_COST, &target, point)) return nullptr;
  return expander.expandCodeFor(count, count->getType(), point);
}

Value *countInRegister(Loop *loop) {
  BasicBlock *header = loop->getHeader();
  IRBuilder<> builder(header, header->begin());
  PHINode *done = builder.CreatePHI(builder.getInt64Ty(), 2);
  builder.SetInsertPoint(header, header->getFirstInsertionPt());
  Value *next = builder.CreateNUWAdd(done, builder.getInt64(1));
  for (BasicBlock *from : predecessors(header)) done->addIncoming(loop->contains(from) ? next : builder.getInt64(0), from);
  return next;
}

}  // namespace

extern "C" {

// Tags each loop, before any pass has run. Those of an excluded function get the tag 1.
void paa_tag_loops(Function *function, bool excluded) {
  DominatorTree dominators(*function);
  LoopInfo loops(dominators);
  LLVMContext &context = function->getContext();
  SmallDenseMap<uint64_t, uint64_t> alike;
  for (Loop *loop : loops.getLoopsInPreorder()) {
    if (!excluded && !takesTagUnnoticed(loop)) continue;
    uint64_t hash = hashOf(loop) >> 2 << 1, tag = excluded ? 1 : hash + 2 * ++alike[hash];
    MDNode *hint = MDNode::get(context, {MDString::get(context, TAG), number(context, tag)});
    loop->setLoopID(makePostTransformationMetadata(context, loop->getLoopID(), {}, {hint}));
  }
}

// The tag on a latch, or 0.
uint64_t paa_loop_tag(Instruction *latch) {
  MDNode *hint = findOptionMDForLoopID(latch->getMetadata(LLVMContext::MD_loop), TAG);
  return hint ? numberIn(hint, 1) : 0;
}

// Removes the marks for trials too.
void paa_remove_tags(Module *module) {
  DenseMap<MDNode *, MDNode *> untagged;
  for (Function &function : *module)
    for (BasicBlock &block : function) {
      MDNode *hints = block.getTerminator()->getMetadata(LLVMContext::MD_loop);
      if (!findOptionMDForLoopID(hints, TAG) && !findOptionMDForLoopID(hints, TRIAL_MARK)) continue;
      MDNode *&rest = untagged[hints];
      if (!rest) rest = makePostTransformationMetadata(module->getContext(), hints, {TAG, TRIAL_MARK}, {});
      block.getTerminator()->setMetadata(LLVMContext::MD_loop, rest->getNumOperands() > 1 ? rest : nullptr);
    }
}

// Asks `paa_count_loops` to count the loop whose header ends with `branch`, and every copy of it.
void paa_mark_for_counting(Instruction *branch, uint64_t counter, bool mayChangeBody) {
  LLVMContext &context = branch->getContext();
  branch->setMetadata(COUNT, MDNode::get(context, {number(context, counter), number(context, mayChangeBody)}));
}

// Calls `add` where each marked loop is entered, with no iterations, and where its iterations are known.
// `anchor` comes before the whole nest. A count is worked out on entry if it can be, or else kept in a
// register. A loop that may throw, exit or never end adds one in each iteration.
void paa_count_loops(Host *host, Function *function, void *context, Add add) {
  host->analyses.invalidate(*function, PreservedAnalyses::none());
  auto &dominators = host->analyses.getResult<DominatorTreeAnalysis>(*function);
  auto &loops = host->analyses.getResult<LoopAnalysis>(*function);
  SmallVector<Counter> counters;
  SmallPtrSet<Loop *, 16> marked;
  for (BasicBlock &block : *function)
    if (MDNode *mark = block.getTerminator()->getMetadata(COUNT)) {
      block.getTerminator()->setMetadata(COUNT, nullptr);
      Loop *loop = loops.getLoopFor(&block);
      if (loop && marked.insert(loop).second) counters.push_back({loop, numberIn(mark, 0), numberIn(mark, 1) != 0});
    }
  auto countsItself = [](Loop *loop) { return !loop->isInnermost() || !loop->getLoopPreheader() || mayLeaveUnseen(loop); };
  for (Counter &counter : counters) {
    Loop *loop = counter.loop;
    if (!loop->getLoopPreheader() && !loop->getHeader()->isEHPad()) InsertPreheaderForLoop(loop, &dominators, &loops, nullptr, false);
    if (!countsItself(loop)) formDedicatedExitBlocks(loop, &dominators, &loops, nullptr, false);
  }
  for (auto [loop, counter, mayChangeBody] : counters) {
    BasicBlock *header = loop->getHeader(), *preheader = loop->getLoopPreheader();
    Instruction *anchor = dominators.getNode(loop->getOutermostLoop()->getHeader())->getIDom()->getBlock()->getTerminator();
    if (preheader) add(context, counter, anchor, preheader->getTerminator(), nullptr);
    SmallVector<BasicBlock *> exits;
    loop->getUniqueExitBlocks(exits);
    if (Value *count = countsItself(loop) ? nullptr : countOnEntry(host, loop, preheader->getTerminator())) {
      add(context, counter, anchor, preheader->getTerminator(), count);
    } else if (mayChangeBody && !countsItself(loop) && loop->hasDedicatedExits() && !exits.empty() && exits.size() <= MAX_EXITS) {
      count = countInRegister(loop);
      for (BasicBlock *exit : exits) add(context, counter, anchor, &*exit->getFirstInsertionPt(), count);
    } else if (mayChangeBody) {
      add(context, counter, anchor, &*header->getFirstInsertionPt(), ConstantInt::get(Type::getInt64Ty(header->getContext()), 1));
    }
  }
}

Instruction *paa_first_point(BasicBlock *block) { return &*block->getFirstInsertionPt(); }

// Keeps a probe that takes a variable's address from bringing in a stack protector. That would deepen the
// frame, and fault in a static program's ifunc resolver, which runs before there is thread-local storage.
void paa_keep_unprotected(Function *function) {
  if (SSPLayoutAnalysis::requiresStackProtector(function)) return;
  for (auto kind : {Attribute::StackProtect, Attribute::StackProtectStrong}) function->removeFnAttr(kind);
}
}
