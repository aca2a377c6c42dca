// Questions about the IR. Nothing here changes it.
#include "processor.h"
#include "weights.h"

#include <llvm/Analysis/AliasAnalysis.h>
#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/BlockFrequencyInfo.h>
#include <llvm/Analysis/BranchProbabilityInfo.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Operator.h>
#include <llvm/IR/ProfDataUtils.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

using namespace llvm;

extern "C" bool paa_counts_a_branch(Instruction *instruction);

namespace {

// These numbers are repeated in `../shim.rs`.
enum CallKind { Pure, Fill, Copy, Lifetime, Unbounded, Unknown, Volatile, Unusual };
enum Pragma { NoPragma, Unroll, Vectorise };
enum Traits { Untouchable = 1, KeepSmall = 2, NoProbes = 4, UnusualControl = 8, InlinedAtLinkTime = 16 };
// ThinLTO imports no larger function, and the inliner takes few.
constexpr unsigned INLINED_INSTRUCTIONS = 100;

AAResults &aliasAnalysis(Host *host, Instruction *in) { return host->analyses.getResult<AAManager>(*in->getFunction()); }

// Scoped no-alias facts may hold for one iteration only, so only type facts are kept.
MemoryLocation withoutScopes(MemoryLocation location) {
  location.AATags.Scope = location.AATags.NoAlias = nullptr;
  return location;
}

// What a small callee may do to a cell, if it names each global that it touches. Its attributes can only say
// "any global".
ModRefInfo effectOfBody(BatchAAResults &facts, CallBase *call, const MemoryLocation &cell) {
  constexpr unsigned MAX_INSTRUCTIONS = 64;
  Function *callee = call->getCalledFunction();
  if (!callee || !callee->hasExactDefinition() || !callee->isDSOLocal()) return ModRefInfo::ModRef;
  ModRefInfo effect = ModRefInfo::NoModRef;
  unsigned seen = 0;
  for (Instruction &own : instructions(callee)) {
    if (++seen > MAX_INSTRUCTIONS) return ModRefInfo::ModRef;
    if (!own.mayReadOrWriteMemory() || paa_counts_a_branch(&own)) continue;
    Value *address = own.isVolatile() || own.isAtomic() ? nullptr : getLoadStorePointerOperand(&own);
    auto *global = address ? dyn_cast<GlobalVariable>(getUnderlyingObject(address)) : nullptr;
    if (!global) return ModRefInfo::ModRef;
    if (facts.alias(withoutScopes(MemoryLocation::getBeforeOrAfter(global, own.getAAMetadata())), cell) != AliasResult::NoAlias)
      effect |= isa<StoreInst>(own) ? ModRefInfo::Mod : ModRefInfo::Ref;
  }
  return effect;
}

// C's functions on strings and numbers neither lock nor wait, though LLVM does not mark them `nosync`.
bool isPlainLibraryCall(Host *host, CallBase *call) {
  LibFunc known;
  bool takesPointers = any_of(call->args(), [](Value *argument) { return argument->getType()->isPointerTy(); });
  bool readsOnlyArguments = call->onlyReadsMemory() && call->onlyAccessesArgMemory();
  return (readsOnlyArguments || (call->onlyWritesMemory() && !takesPointers)) &&
         host->analyses.getResult<TargetLibraryAnalysis>(*call->getFunction()).getLibFunc(*call, known);
}

// What the source has asked of a loop, and LLVM has yet to do.
Pragma pendingPragma(Loop *loop) {
  if (loop->getHeader()->getParent()->hasOptNone()) return NoPragma;
  if ((hasVectorizeTransformation(loop) | hasDistributeTransformation(loop) | hasUnrollAndJamTransformation(loop)) & TM_Enable)
    return Vectorise;
  return hasUnrollTransformation(loop) & TM_Enable ? Unroll : NoPragma;
}

}  // namespace

extern "C" {

bool paa_may_be_inlined_at_link_time(Function *function) {
  return isOpenToInlining(*function) && function->hasExternalLinkage() && function->getInstructionCount() <= INLINED_INSTRUCTIONS;
}

unsigned paa_function_traits(Function *function) {
  unsigned traits = 0;
  if (function->isDeclarationForLinker() || function->isPresplitCoroutine() || function->hasGC() ||
      function->hasFnAttribute(Attribute::Naked))
    return Untouchable;
  if (function->hasOptSize() || function->hasOptNone()) traits |= KeepSmall;
  if (function->hasFnAttribute(Attribute::NoProfile) || function->hasFnAttribute(Attribute::SkipProfile) ||
      function->hasFnAttribute("no_caller_saved_registers") || function->getCallingConv() == CallingConv::X86_INTR)
    traits |= NoProbes;
  if (paa_may_be_inlined_at_link_time(function)) traits |= InlinedAtLinkTime;
  if (function->callsFunctionThatReturnsTwice()) traits |= UnusualControl;
  for (BasicBlock &block : *function)
    if (block.hasAddressTaken() || isa<CallBrInst>(block.getTerminator()) || block.getTerminatingMustTailCall())
      traits |= UnusualControl;
  return traits;
}

// Visits each loop after the one around it.
void paa_each_loop(Host *host, Function *function, void *context,
                   void (*visit)(void *, BasicBlock *const *blocks, size_t count, bool mustProgress, unsigned pragma,
                                 DILocation *start)) {
  for (Loop *loop : host->analyses.getResult<LoopAnalysis>(*function).getLoopsInPreorder())
    visit(context, loop->getBlocks().data(), loop->getNumBlocks(), isMustProgress(loop), pendingPragma(loop),
          loop->getStartLoc().get());
}

unsigned paa_call_kind(Host *host, CallBase *call) {
  // It is marked convergent only so that LLVM does not thread jumps over it.
  if (call->getIntrinsicID() == Intrinsic::is_constant) return Pure;
  if (call->isInlineAsm() || !isa<CallInst>(call) || call->isConvergent() || call->cannotDuplicate()) return Unusual;
  // The first may trap into a handler that looks at memory, and the second frees variables.
  if (call->isStrictFP() || call->getIntrinsicID() == Intrinsic::stackrestore) return Unusual;
  // They would answer for another function in a copy that is outlined.
  constexpr Intrinsic::ID ABOUT_THE_FRAME[] = {Intrinsic::returnaddress, Intrinsic::addressofreturnaddress, Intrinsic::frameaddress, Intrinsic::sponentry};
  if (is_contained(ABOUT_THE_FRAME, call->getIntrinsicID())) return Unusual;
  if (auto *memory = dyn_cast<MemIntrinsic>(call)) {
    if (memory->isVolatile()) return Volatile;
    if (isa<MemSetInst>(memory)) return Fill;
    if (isa<MemTransferInst>(memory)) return Copy;
  }
  if (call->isLifetimeStartOrEnd()) return Lifetime;
  if (isa<AssumeInst>(call) || isa<NoAliasScopeDeclInst>(call)) return Pure;
  if (!call->willReturn() || !call->doesNotThrow() || call->hasOperandBundles()) return Unknown;
  if (call->doesNotAccessMemory()) return Pure;
  // Through a lock, a callee that touches only its argument lets other threads touch anything.
  bool keepsToItself = call->hasFnAttr(Attribute::NoSync) || isPlainLibraryCall(host, call);
  return keepsToItself && (call->hasFnAttr(Attribute::NoFree) || call->onlyReadsMemory()) ? Unbounded : Unknown;
}

// The side of a two-way branch that has a tiny weight or calls a cold function, or null.
BasicBlock *paa_unlikely_successor(BasicBlock *block) {
  const uint64_t odds = block->getParent()->hasProfileData() ? 10 : 100;
  auto *branch = dyn_cast<BranchInst>(block->getTerminator());
  if (!branch || !branch->isConditional()) return nullptr;
  uint64_t weights[2];
  bool weighted = extractBranchWeights(*branch, weights[0], weights[1]);
  auto isCold = [](Instruction &each) { return isa<CallBase>(each) && cast<CallBase>(each).hasFnAttr(Attribute::Cold); };
  for (unsigned side : {0, 1})
    if (weighted ? weights[side] * odds < weights[1 - side] : any_of(*branch->getSuccessor(side), isCold))
      return branch->getSuccessor(side);
  return nullptr;
}

// Whether it only serves a branch counter, which no pointer of the program can reach.
bool paa_counts_a_branch(Instruction *instruction) {
  if (auto *call = dyn_cast<CallInst>(instruction)) return call->hasFnAttr(COUNTING_CALL);
  Value *address = getLoadStorePointerOperand(instruction);
  auto *area = isa_and_nonnull<Constant>(address) ? dyn_cast<GlobalVariable>(getUnderlyingObject(address)) : nullptr;
  return area && area->hasPrivateLinkage() && area->getName() == "paa.branches";
}

// Visits each edge with how often a branch profile says that it ran, and each block with a null target.
// Returns whether there is a profile.
// The analyses are not cached, since later passes act on those that are.
bool paa_each_edge_count(Host *host, Function *function, void *context, void (*visit)(void *, BasicBlock *, BasicBlock *, uint64_t)) {
  if (!function->hasProfileData()) return false;
  auto &loops = host->analyses.getResult<LoopAnalysis>(*function);
  BranchProbabilityInfo probabilities(*function, loops);
  BlockFrequencyInfo frequencies(*function, probabilities, loops);
  for (BasicBlock &block : *function) {
    std::optional<uint64_t> count =
        countInRuns(*function->getParent(), loops.getLoopFor(&block), frequencies.getBlockProfileCount(&block).value_or(0));
    if (!count) continue;
    visit(context, &block, nullptr, *count);
    for (unsigned index = 0; index < succ_size(&block); index++)
      visit(context, &block, block.getTerminator()->getSuccessor(index), probabilities.getEdgeProbability(&block, index).scale(*count));
  }
  return true;
}

// Visits each loop's header with its constant count of iterations, and with their constant limit. Zero is unknown.
void paa_each_iteration_limit(Host *host, Function *function, void *context, void (*visit)(void *, BasicBlock *, uint64_t, uint64_t)) {
  auto &loops = host->analyses.getResult<LoopAnalysis>(*function);
  AssumptionCache assumptions(*function);
  ScalarEvolution evolution(*function, host->analyses.getResult<TargetLibraryAnalysis>(*function), assumptions,
                            host->analyses.getResult<DominatorTreeAnalysis>(*function), loops);
  for (Loop *loop : loops.getLoopsInPreorder())
    visit(context, loop->getHeader(), evolution.getSmallConstantTripCount(loop), evolution.getSmallConstantMaxTripCount(loop));
}

bool paa_is_disjoint_or(Value *value) {
  auto *instruction = dyn_cast<PossiblyDisjointInst>(value);
  return instruction && instruction->isDisjoint();
}

// Zero unless the variable has a fixed size and a fixed place in the frame.
uint64_t paa_static_alloca_bytes(AllocaInst *alloca) {
  auto bytes = alloca->getAllocationSize(alloca->getModule()->getDataLayout());
  return alloca->isStaticAlloca() && bytes && !bytes->isScalable() ? bytes->getFixedValue() : 0;
}

// Splits a GEP into a constant and scaled indices, in bytes. Returns how many indices, or -1.
int paa_split_address(Module *module, Value *value, int64_t *offset, bool *inbounds, Value **indices,
                      int64_t *scales, int capacity) {
  auto *address = dyn_cast<GEPOperator>(value);
#if LLVM_VERSION_MAJOR >= 20
  SmallMapVector<Value *, APInt, 4> variable;
#else
  MapVector<Value *, APInt> variable;
#endif
  APInt constant(64, 0);
  if (!address || !address->collectOffset(module->getDataLayout(), 64, variable, constant)) return -1;
  int count = 0;
  for (auto &[index, scale] : variable) {
    if (count == capacity || index->getType()->getScalarSizeInBits() > 64) return -1;
    indices[count] = index;
    scales[count++] = scale.getSExtValue();
  }
  *offset = constant.getSExtValue();
  *inbounds = address->isInBounds();
  return count;
}

// How many bytes can be read where the pointer is defined. LLVM's `mayBeFreed` is always false, so
// this says nothing of any later place.
uint64_t paa_readable_bytes(Module *module, Value *pointer) {
  bool mayBeNull = false, mayBeFreed = false;
  if (!pointer->getType()->isPointerTy()) return 0;
  uint64_t bytes = pointer->getPointerDereferenceableBytes(module->getDataLayout(), mayBeNull, mayBeFreed);
  return mayBeNull ? 0 : bytes;
}

// Bit 0: `instruction` may read, in some iteration, what `access` touches. Bit 1: it may write it.
unsigned paa_may_touch(Host *host, Instruction *instruction, Instruction *access, bool trustTypes) {
  if (!host->acrossIterations) {
    host->acrossIterations = std::make_unique<BatchAAResults>(aliasAnalysis(host, access));
    host->acrossIterations->enableCrossIterationMode();
  }
  BatchAAResults &facts = *host->acrossIterations;
  MemoryLocation cell = withoutScopes(MemoryLocation::get(access));
  if (!trustTypes) cell.AATags = AAMDNodes();
  if (auto *call = dyn_cast<CallBase>(instruction))
    return static_cast<unsigned>(facts.getModRefInfo(call, cell) & effectOfBody(facts, call, cell));
  MemoryLocation other = withoutScopes(MemoryLocation::get(instruction));
  if (facts.alias(other, cell) == AliasResult::NoAlias) return 0;
  // What a constant holds does not depend on any store.
  if (isa<LoadInst>(instruction)) return isModSet(facts.getModRefInfoMask(other)) ? static_cast<unsigned>(ModRefInfo::Ref) : 0;
  return static_cast<unsigned>(facts.getModRefInfoMask(cell) & ModRefInfo::Mod);
}

bool paa_may_feed(Host *host, StoreInst *store, LoadInst *load) {
  return isModSet(aliasAnalysis(host, load).getModRefInfo(store, MemoryLocation::get(load)));
}

// Numbered as `ir::Conventional` is.
unsigned paa_conventional_answer(Host *host, Instruction *a, uint64_t aBytes, Instruction *b, uint64_t bBytes) {
  static_assert(AliasResult::NoAlias == 0 && AliasResult::MayAlias == 1 && AliasResult::MustAlias == 3);
  return aliasAnalysis(host, a).alias(a, LocationSize::precise(aBytes), b, LocationSize::precise(bBytes));
}

// The nearest writes that may reach the instruction, up to `capacity` of them.
size_t paa_memory_dependences(Host *host, Instruction *instruction, Instruction **found, size_t capacity) {
  Function &function = *instruction->getFunction();
  if (!host->memory)
    host->memory = std::make_unique<MemorySSA>(function, &aliasAnalysis(host, instruction),
                                               &host->analyses.getResult<DominatorTreeAnalysis>(function));
  MemoryUseOrDef *access = host->memory->getMemoryAccess(instruction);
  if (!access) return 0;
  MemorySSAWalker *walker = host->memory->getWalker();
  auto location = MemoryLocation::getOrNone(instruction);
  SmallVector<MemoryAccess *, 16> sources{walker->getClobberingMemoryAccess(access)};
  size_t count = 0;
  for (size_t next = 0; next < sources.size() && count < capacity; next++) {
    if (auto *write = dyn_cast<MemoryDef>(sources[next])) {
      if (write->getMemoryInst()) found[count++] = write->getMemoryInst();
      continue;
    }
    for (Use &incoming : cast<MemoryPhi>(sources[next])->incoming_values()) {
      if (sources.size() >= 2 * capacity) break;
      auto *source = cast<MemoryAccess>(incoming.get());
      if (location) source = walker->getClobberingMemoryAccess(source, *location);
      if (!is_contained(sources, source)) sources.push_back(source);
    }
  }
  return count;
}

void paa_forget_function(Host *host) { host->forget(); }
}
