// Describes code by hashes that survive edits, and gives an edited function the counts that were carried over.
#include "ways.h"

#include <llvm/Analysis/BlockFrequencyInfo.h>
#include <llvm/Analysis/BranchProbabilityInfo.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/ProfileData/InstrProf.h>
#include <llvm/Support/xxhash.h>

#include <cmath>

using namespace llvm;

extern "C" uint64_t paa_loop_tag(Instruction *latch);

namespace {

// How many instructions deep the expression of a test is followed.
constexpr unsigned TEST_DEPTH = 3;
// As many values as LLVM itself notes at a site.
constexpr uint32_t MAX_TARGETS = 3, MAX_SIZES = 4;
constexpr uint32_t NOT_COUNTED = UINT32_MAX;

// `../../profile/align.rs` has the same type.
struct Mark {
  uint32_t whole = 0, test = 0;
  uint64_t kinds = 0;
};

// `../sketch.rs` has the same types. A block comes after its sites, and before its edges.
enum class Role : uint32_t { IndirectCall, Copy, Select, Block, Edge };
struct Item {
  Role role;
  // A block's counter, a site's index, or an edge's target.
  uint32_t number;
  // A block's size, or an edge's label.
  uint32_t detail;
  Mark mark;
  Instruction *instruction;
  Way way{};
};

// Unlike `hash_combine`, it is the same in every process.
uint64_t mix(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 29;
}

uint32_t shortHash(uint64_t hash) { return uint32_t(hash >> 32) | 1; }

// Whether it is the program's own work, which counters, hints and debug info are not.
bool isWork(Instruction &own) {
  auto isCounter = [](User *user) { return isa<InstrProfInstBase>(user); };
  if (isa<CastInst>(own) && own.hasOneUse() && isCounter(own.user_back())) return false;
  if (auto *intrinsic = dyn_cast<IntrinsicInst>(&own); intrinsic && intrinsic->isAssumeLikeIntrinsic()) return false;
  bool isJump = isa<BranchInst>(own) && own.getNumSuccessors() == 1;
  return !isJump && !isCounter(&own) && !isa<PHINode, AllocaInst>(own);
}

// LLVM may write a comparison either way round.
bool isInverted(Value *test) {
  auto *compare = dyn_cast_or_null<CmpInst>(test);
  return compare && compare->getInversePredicate() < compare->getPredicate();
}

uint64_t kindOf(Instruction &own) {
  uint64_t hash = mix(own.getOpcode(), own.getType()->getScalarSizeInBits() << 8);
  if (auto *compare = dyn_cast<CmpInst>(&own)) return mix(hash, isInverted(compare) ? compare->getInversePredicate() : compare->getPredicate());
  if (auto *call = dyn_cast<CallBase>(&own); call && call->getCalledFunction()) return mix(hash, xxh3_64bits(call->getCalledFunction()->getName()));
  return hash;
}

uint64_t mixConstants(uint64_t hash, Instruction &own) {
  for (Value *operand : own.operands())
    if (auto *constant = dyn_cast<ConstantInt>(operand)) hash = mix(hash, constant->getLimitedValue());
  return hash;
}

// Leaves out constants that are only passed or stored, such as `__LINE__`.
void add(Mark &mark, Instruction &own) {
  uint64_t kind = kindOf(own), hash = mix(mark.whole, kind);
  mark.whole = shortHash(isa<BinaryOperator, CmpInst, GetElementPtrInst>(own) ? mixConstants(hash, own) : hash);
  mark.kinds |= uint64_t(1) << (kind >> 58);
}

uint64_t hashOfExpression(Value *value, unsigned depth = TEST_DEPTH) {
  auto *own = dyn_cast<Instruction>(value);
  if (!own || isa<PHINode, GetElementPtrInst>(own) || !depth) return 1;
  uint64_t hash = kindOf(*own);
  if (isa<CallBase>(own)) return hash;
  for (Value *operand : own->operands()) hash = mix(hash, hashOfExpression(operand, depth - 1));
  return mixConstants(hash, *own);
}

Value *testOf(Instruction *terminator) {
  if (auto *branch = dyn_cast<BranchInst>(terminator)) return branch->isConditional() ? branch->getCondition() : nullptr;
  if (isa<InvokeInst>(terminator)) return terminator;
  return isa<SwitchInst, IndirectBrInst>(terminator) ? terminator->getOperand(0) : nullptr;
}

uint32_t labelOf(Instruction *terminator, unsigned successor) {
  auto *choice = dyn_cast<SwitchInst>(terminator);
  if (!choice || !successor) return isa<BranchInst>(terminator) ? successor ^ isInverted(testOf(terminator)) : successor;
  return shortHash(mix(1, SwitchInst::CaseIt::fromSuccessorIndex(choice, successor)->getCaseValue()->getLimitedValue()));
}

// What LLVM counts at the instruction, with the value that it counts.
std::optional<std::pair<Role, Value *>> siteAt(Instruction &own) {
  if (auto *select = dyn_cast<SelectInst>(&own)) return {{Role::Select, select->getCondition()}};
  auto *call = dyn_cast<CallBase>(&own);
  if (!call) return std::nullopt;
  if (call->isIndirectCall()) return {{Role::IndirectCall, call->getCalledOperand()}};
  StringRef callee = call->getCalledFunction() ? call->getCalledFunction()->getName() : "";
  bool compares = (callee == "memcmp" || callee == "bcmp") && call->arg_size() == 3;
  if (!(compares || isa<MemIntrinsic>(call)) || isa<ConstantInt>(call->getArgOperand(2))) return std::nullopt;
  return {{Role::Copy, call->getArgOperand(2)}};
}

Mark markOfSite(Instruction &own, Value *counted) {
  Mark mark;
  add(mark, own);
  if (auto *source = dyn_cast<Instruction>(counted)) add(mark, *source);
  // A `select` that was turned round is another one.
  mark.whole = mark.test = shortHash(mix(mix(kindOf(own), isInverted(counted)), hashOfExpression(counted)));
  return mark;
}

}  // namespace

extern "C" {

// A hash of the function's name without its scope or signature, or zero for `main`.
uint32_t paa_stem(Function *function) {
  std::string name = function->getName().str();
  if (name == "main") return 0;
  ItaniumPartialDemangler demangler;
  bool isMangled = function->getName().starts_with("_Z") && !demangler.partialDemangle(name.c_str());
  std::unique_ptr<char, decltype(&std::free)> base(isMangled ? demangler.getFunctionBaseName(nullptr, nullptr) : nullptr, std::free);
  return shortHash(xxh3_64bits(base ? StringRef(base.get()) : StringRef(name)));
}

// A hash of what `paa_hash_body` leaves out: which value goes where, the cases of a `switch`, and real numbers.
uint32_t paa_hash_operands(Function *function) {
  DenseMap<Value *, uint64_t> numbers;
  uint64_t hash = 0;
  for (Instruction &own : instructions(function)) {
    if (own.isDebugOrPseudoInst() || own.isLifetimeStartOrEnd()) continue;
    numbers.try_emplace(&own, numbers.size());
    for (Value *operand : own.operands()) {
      if (auto *argument = dyn_cast<Argument>(operand)) hash = mix(hash, ~argument->getArgNo());
      if (isa<Instruction, BasicBlock>(operand)) hash = mix(hash, numbers.try_emplace(operand, numbers.size()).first->second);
      if (auto *real = dyn_cast<ConstantFP>(operand)) hash = mix(hash, real->getValueAPF().bitcastToAPInt().getLimitedValue());
      // Clang numbers its own variables, such as `.str.3`.
      if (isa<GlobalVariable>(operand) && !operand->getName().contains('.')) hash = mix(hash, xxh3_64bits(operand->getName()));
    }
    if (auto *choice = dyn_cast<SwitchInst>(&own))
      for (unsigned successor = 0; successor < choice->getNumSuccessors(); successor++) hash = mix(hash, labelOf(choice, successor));
  }
  return shortHash(hash);
}

// Visits the function's sites, blocks and edges, with the places of LLVM's counters if it has them.
void paa_sketch(Function *function, void *context, void (*visit)(void *, const Item *)) {
  DenseMap<BasicBlock *, uint32_t> positions;
  for (auto [position, block] : enumerate(*function)) positions[&block] = position;
  auto report = [&](Item item) { visit(context, &item); };
  for (BasicBlock &block : *function) {
    Mark mark;
    uint32_t size = 0, counter = NOT_COUNTED, nextSite = NOT_COUNTED;
    for (Instruction &own : block) {
      // A site's counter lies just before it.
      if (auto *step = dyn_cast<InstrProfIncrementInst>(&own))
        (isa<InstrProfIncrementInstStep>(step) ? nextSite : counter) = step->getIndex()->getZExtValue();
      if (auto *value = dyn_cast<InstrProfValueProfileInst>(&own)) nextSite = value->getIndex()->getZExtValue();
      if (!isWork(own)) continue;
      add(mark, own);
      size++;
      uint32_t index = std::exchange(nextSite, NOT_COUNTED);
      if (auto site = siteAt(own)) report({site->first, index, 0, markOfSite(own, site->second), &own});
    }
    Instruction *terminator = block.getTerminator();
    if (Value *test = testOf(terminator)) mark.test = shortHash(mix(terminator->getOpcode(), hashOfExpression(test)));
    report({Role::Block, counter, size, mark, terminator});
    for (auto [successor, target] : enumerate(successors(&block)))
      report({Role::Edge, positions[target], labelOf(terminator, successor), {}, nullptr, notedWay(terminator, successor)});
  }
}

// Visits each loop that has a tag, outer ones first. Its mark leaves out the loops inside it.
void paa_each_tagged_loop(Function *function, void *context, void (*visit)(void *, uint64_t tag, const Mark *)) {
  if (none_of(*function, [](BasicBlock &block) { return paa_loop_tag(block.getTerminator()); })) return;
  DominatorTree dominators(*function);
  LoopInfo loops(dominators);
  for (Loop *loop : loops.getLoopsInPreorder()) {
    Mark mark;
    uint64_t tag = 0;
    for (BasicBlock *block : loop->blocks()) {
      if (loops.getLoopFor(block) != loop) continue;
      if (loop->isLoopLatch(block)) tag = paa_loop_tag(block->getTerminator());
      for (Instruction &own : *block)
        if (isWork(own)) add(mark, own);
    }
    if (tag) visit(context, tag, &mark);
  }
}

// Visits each use of another function, such as a call.
void paa_each_reference(Function *function, void *context, void (*visit)(void *, Function *)) {
  for (Instruction &own : instructions(function))
    for (Value *operand : own.operands())
      if (auto *other = dyn_cast<Function>(operand); other && !other->isDeclaration()) visit(context, other);
}

// For a branch, a `switch` or a `select`.
void paa_set_weights(Instruction *instruction, const uint64_t *counts, size_t length) {
  if (!isa<BranchInst, SwitchInst, IndirectBrInst, InvokeInst, SelectInst>(instruction)) return;
  ArrayRef<uint64_t> all(counts, length);
  uint64_t scale = *std::max_element(all.begin(), all.end()) / UINT32_MAX + 1;
  SmallVector<uint32_t> weights;
  for (uint64_t count : all) weights.push_back(count / scale);
  instruction->setMetadata(LLVMContext::MD_prof, MDBuilder(instruction->getContext()).createBranchWeights(weights));
}

// Gives an indirect call its targets, or a copy its sizes.
void paa_set_values(Instruction *site, bool areTargets, const InstrProfValueData *values, size_t length) {
  SmallVector<InstrProfValueData> sorted(ArrayRef(values, length));
  sort(sorted, [](const auto &a, const auto &b) { return std::tie(b.Count, a.Value) < std::tie(a.Count, b.Value); });
  uint64_t total = 0;
  for (const auto &own : sorted) total = SaturatingAdd(total, own.Count);
  annotateValueSite(*site->getModule(), *site, sorted, total, areTargets ? IPVK_IndirectCallTarget : IPVK_MemOPSize, areTargets ? MAX_TARGETS : MAX_SIZES);
}

// Gives the function the count of calls at which its weights best explain the counts of its blocks. A block
// with the greatest number has none.
void paa_fit_entry_count(Function *function, const uint64_t *counts) {
  DominatorTree dominators(*function);
  LoopInfo loops(dominators);
  BranchProbabilityInfo odds(*function, loops);
  BlockFrequencyInfo frequencies(*function, odds, loops);
  double counted = 0, perCall = 0, entry = frequencies.getBlockFreq(&function->getEntryBlock()).getFrequency();
  for (auto [position, block] : enumerate(*function)) {
    if (counts[position] == UINT64_MAX) continue;
    counted += counts[position];
    perCall += frequencies.getBlockFreq(&block).getFrequency() / entry;
  }
  function->setEntryCount(std::clamp(std::round(counted / std::max(perCall, 1e-9)), 1.0, 0x1p55));
  // As for any function with counts, so that link-time optimisation finds it as the target of a call.
  createPGOFuncNameMetadata(*function, getIRPGOFuncName(*function));
}
}
