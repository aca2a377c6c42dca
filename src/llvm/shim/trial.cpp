// Asks LLVM what it would make of some loops, in a scratch copy of their function.
#include "processor.h"

#include <llvm/Analysis/BlockFrequencyInfo.h>
#include <llvm/Analysis/BranchProbabilityInfo.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/InstCombine/InstCombine.h>
#include <llvm/Transforms/Scalar/LoopPassManager.h>
#include <llvm/Transforms/Scalar/LoopRotation.h>
#include <llvm/Transforms/Scalar/SimplifyCFG.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/LoopUtils.h>
#include <llvm/Transforms/Vectorize/LoopVectorize.h>
#include <llvm/Transforms/Vectorize/SLPVectorizer.h>

using namespace llvm;

namespace {

// Of a loop's iterations. Only a path that is known to be rare leaves a block so large a share.
constexpr float NEARLY_ALWAYS = 0.9;

// How many iterations of the source one iteration runs: the step of the vectoriser's own counter.
float lanesOf(Loop *loop) {
  using namespace PatternMatch;
  auto isVector = [](Instruction &own) { return own.getType()->isVectorTy() || (isa<StoreInst>(own) && own.getOperand(0)->getType()->isVectorTy()); };
  BasicBlock *latch = loop->getLoopLatch();
  if (!latch || !getBooleanLoopAttribute(loop, "llvm.loop.isvectorized") || none_of(loop->blocks(), [&](BasicBlock *block) { return any_of(*block, isVector); }))
    return 1;
  uint64_t step;
  for (PHINode &phi : loop->getHeader()->phis())
    if (phi.getType()->isIntegerTy() && match(phi.getIncomingValueForBlock(latch), m_Add(m_Specific(&phi), m_ConstantInt(step))) && step <= 1024)
      return step;
  return 1;
}

// LLVM takes an address to be free, as part of an access. A cursor that is stored or compared needs a register.
bool isAddressUsedAsValue(Instruction &instruction, Loop *loop) {
  auto *address = dyn_cast<GetElementPtrInst>(&instruction);
  return address && !address->hasAllZeroIndices() && any_of(address->users(), [&](User *user) {
    auto *store = dyn_cast<StoreInst>(user);
    return loop && loop->contains(cast<Instruction>(user)) && (isa<ICmpInst>(user) || (store && store->getValueOperand() == address));
  });
}

// On x86, an operation reads one of its operands from memory by itself. Unless it only compares, it overwrites the
// other, which must have no further use.
bool isPartOfOperation(Instruction &load) {
  auto isFoldable = [](Value *value) { return isa<LoadInst>(value) && value->hasOneUse(); };
  if (!isFoldable(&load) || !isForX86(*load.getModule())) return false;
  Instruction *operation = load.user_back();
  auto isSpent = [&](Value *value) { return isa<Instruction>(value) && value->hasOneUse() && cast<Instruction>(value)->getParent() == load.getParent(); };
  bool readsMemory = isa<CmpInst>(operation) || (isa<BinaryOperator>(operation) && all_of(operation->operands(), isSpent));
  return readsMemory && operation->getParent() == load.getParent() && *find_if(operation->operands(), isFoldable) == &load;
}

// A vector that the target lacks takes many instructions, which only its throughput shows.
float instructionsOf(Instruction &instruction, Loop *loop, TargetTransformInfo &target) {
  bool isVector = instruction.getType()->isVectorTy() || any_of(instruction.operands(), [](Value *own) { return own->getType()->isVectorTy(); });
  if (isa<PHINode>(instruction) || (isa<BranchInst>(instruction) && instruction.getNumSuccessors() == 1)) return 0;
  if (!isVector && isPartOfOperation(instruction)) return 0;
  if (!isVector && isAddressUsedAsValue(instruction, loop)) return 1;
  InstructionCost cost = target.getInstructionCost(&instruction, isVector ? TargetTransformInfo::TCK_RecipThroughput : TargetTransformInfo::TCK_CodeSize);
#if LLVM_VERSION_MAJOR >= 21
  return cost.isValid() ? cost.getValue() : 1;
#else
  return cost.getValue().value_or(1);
#endif
}

// What LLVM's costs leave out of the difference between SSE2 and a clone's AVX and BMI2.
float instructionsOnProcessor(Instruction &instruction, Loop *loop, TargetTransformInfo &target) {
  namespace I = Intrinsic;
  constexpr float LIBRARY_CALL = 8;
  constexpr I::ID ROUNDING[] = {I::floor, I::ceil, I::trunc, I::rint, I::nearbyint, I::round};
  Type *type = instruction.getType();
  bool isInVectorRegister = type->isVectorTy() || type->isFloatTy() || type->isDoubleTy();
  float usual = instructionsOf(instruction, loop, target);
  if (instruction.getFunction()->hasFnAttribute(IS_CLONE)) {
    // AVX reads an operand from memory however it is aligned, and keeps the other.
    bool isOperand = isa<LoadInst>(instruction) && instruction.hasOneUse() && isa<BinaryOperator, CastInst>(instruction.user_back());
    return isInVectorRegister && isOperand ? 0 : usual;
  }
  if (auto *call = dyn_cast<IntrinsicInst>(&instruction); call && is_contained(ROUNDING, call->getIntrinsicID()))
    return std::max(usual, LIBRARY_CALL * (type->isVectorTy() ? cast<FixedVectorType>(type)->getNumElements() : 1));
  if (!isa<BinaryOperator>(instruction)) return usual;
  // An operation overwrites an operand, which must first be copied if it lives on. A shift takes its count only in CL.
  auto livesOn = [&](Value *value) { return !value->hasOneUse() || (loop && loop->isLoopInvariant(value)); };
  bool needsCopy = livesOn(instruction.getOperand(0)) && (!instruction.isCommutative() || livesOn(instruction.getOperand(1)));
  bool movesCount = instruction.isShift() && !isInVectorRegister && !isa<Constant>(instruction.getOperand(1));
  return usual + (needsCopy && (isInVectorRegister || movesCount)) + movesCount;
}

// Costs are for an iteration that goes on. LLVM's guesses about early exits would discount what follows them.
void assumeNoEarlyExit(Loop *loop, BranchProbabilityInfo &probabilities) {
  SmallVector<BasicBlock *> exiting;
  loop->getExitingBlocks(exiting);
  for (BasicBlock *block : ArrayRef(exiting).take_front(exiting.size() > 1 ? exiting.size() : 0)) {
    SmallVector<BranchProbability> each;
    for (auto [index, next] : enumerate(successors(block)))
      each.push_back(loop->contains(next) ? probabilities.getEdgeProbability(block, index) : BranchProbability::getZero());
    BranchProbability::normalizeProbabilities(each.begin(), each.end());
    probabilities.setEdgeProbability(block, each);
  }
}

using Pricing = float(Instruction &, Loop *, TargetTransformInfo &);

// Returns the instructions that one call runs outside loops.
float measureLoops(Host *host, Function &function, Pricing price, void *context, CostVisitor visit) {
  auto &loops = host->analyses.getResult<LoopAnalysis>(function);
  BranchProbabilityInfo probabilities(function, loops);
  for (Loop *loop : loops.getLoopsInPreorder())
    if (loop->isInnermost() && getIntLoopAttribute(loop, TRIAL_MARK, -1) >= 0) assumeNoEarlyExit(loop, probabilities);
  BlockFrequencyInfo frequencies(function, probabilities, loops);
  auto &target = host->analyses.getResult<TargetIRAnalysis>(function);
  for (Loop *loop : loops.getLoopsInPreorder()) {
    int mark = getIntLoopAttribute(loop, TRIAL_MARK, -1);
    if (mark < 0) continue;
    float instructions = 0, unconditional = 0, repeats = std::max<uint64_t>(frequencies.getBlockFreq(loop->getHeader()).getFrequency(), 1);
    bool isCounted = function.hasProfileData() && lanesOf(loop) == 1;
    for (BasicBlock *block : loop->blocks()) {
      if (loops.getLoopFor(block) != loop) continue;
      float cost = 0, share = frequencies.getBlockFreq(block).getFrequency() / repeats;
      for (Instruction &own : *block) cost += price(own, loop, target) * share;
      instructions += cost;
      if (isCounted || share >= NEARLY_ALWAYS) unconditional += cost;
    }
    visit(context, mark, instructions, unconditional, lanesOf(loop));
  }
  float outside = 0, calls = frequencies.getBlockFreq(&function.front()).getFrequency();
  for (BasicBlock &block : function)
    if (!loops.getLoopFor(&block))
      for (Instruction &own : block) outside += price(own, nullptr, target) * frequencies.getBlockFreq(&block).getFrequency() / calls;
  return outside;
}

void measure(Host *host, Function &function, void *context, CostVisitor visit) {
  measureLoops(host, function, instructionsOf, context, visit);
  auto &target = host->analyses.getResult<TargetIRAnalysis>(function);
  for (BasicBlock &block : function) {
    float instructions = 0;
    for (Instruction &own : block) {
      if (MDNode *mark = own.getMetadata(TRIAL_MARK))
        visit(context, mdconst::extract<ConstantInt>(mark->getOperand(0))->getZExtValue(), instructions, instructions, 1);
      auto *call = dyn_cast<CallInst>(&own);
      instructions = call && call->isInlineAsm() ? 0 : instructions + instructionsOf(own, nullptr, target);
    }
  }
}

}  // namespace

void measureOnProcessor(Host *host, Function &function, void *context, CostVisitor visit) {
  float outside = measureLoops(host, function, instructionsOnProcessor, context, visit);
  visit(context, -1, outside, outside, 1);
}

extern "C" {

// Runs `work` on a copy of the function, without remarks, and then leaves the module as it was.
void paa_with_scratch_copy(Host *host, Function *function, void *context, void (*work)(void *, Function *)) {
  Module &module = *function->getParent();
  Function *last = &*module.rbegin();
  GlobalVariable *lastVariable = module.global_empty() ? nullptr : &*std::prev(module.global_end());
  Silence silence(module.getContext());
  ValueToValueMapTy map;
  Function *copy = CloneFunction(function, map);
  if (copy->getSubprogram()) stripDebugInfo(*copy);
  work(context, copy);
  host->forget();
  host->analyses.clear(*copy, "");
  copy->eraseFromParent();
  // What the passes declared or made for it.
  for (Function &added : make_early_inc_range(make_range(std::next(last->getIterator()), module.end())))
    if (added.removeDeadConstantUsers(), added.use_empty()) added.eraseFromParent();
  auto first = lastVariable ? std::next(lastVariable->getIterator()) : module.global_begin();
  for (GlobalVariable &added : make_early_inc_range(make_range(first, module.global_end())))
    if (added.removeDeadConstantUsers(), added.use_empty()) added.eraseFromParent();
}

// Gives the loop that these branches close a mark, in place of any that it has. A negative one is none.
void paa_mark_for_trial(Instruction **latches, size_t count, int mark) {
  LLVMContext &context = latches[0]->getContext();
  MDNode *hint = MDNode::get(context, {MDString::get(context, TRIAL_MARK), ConstantAsMetadata::get(ConstantInt::getSigned(Type::getInt32Ty(context), mark))});
  MDNode *hints = makePostTransformationMetadata(context, latches[0]->getMetadata(LLVMContext::MD_loop), {TRIAL_MARK}, {hint});
  for (Instruction *latch : ArrayRef(latches, count)) latch->setMetadata(LLVMContext::MD_loop, hints);
}

// Marks the straight-line code from the barrier before this one.
void paa_mark_run_for_trial(Instruction *barrier, int mark) {
  LLVMContext &context = barrier->getContext();
  barrier->setMetadata(TRIAL_MARK, MDNode::get(context, ConstantAsMetadata::get(ConstantInt::get(Type::getInt32Ty(context), mark))));
}

// Weights the branch that ends `block` against those of its successors that are `rare`.
void paa_make_unlikely(BasicBlock *block, BasicBlock **rare, size_t count) {
  SmallVector<uint32_t> weights;
  for (BasicBlock *next : successors(block)) weights.push_back(is_contained(ArrayRef(rare, count), next) ? 0 : 1 << 20);
  if (weights.size() > 1 && is_contained(weights, 0))
    block->getTerminator()->setMetadata(LLVMContext::MD_prof, MDBuilder(block->getContext()).createBranchWeights(weights));
}

// Visits each marked loop, and again with the loops that the vectorisers make of it.
void paa_measure_loops(Host *host, Function *function, bool packLanes, void *context, CostVisitor visit) {
  host->analyses.invalidate(*function, PreservedAnalyses::none());
  measure(host, *function, context, visit);
  for (Loop *loop : host->analyses.getResult<LoopAnalysis>(*function).getLoopsInPreorder())
    if (getIntLoopAttribute(loop, TRIAL_MARK, -1) < 0) addStringMetadataToLoop(loop, "llvm.loop.isvectorized", 1);
  FunctionPassManager passes;
  passes.addPass(createFunctionToLoopPassAdaptor(LoopRotatePass()));
  if (host->vectorisers.loops) passes.addPass(LoopVectorizePass(LoopVectorizeOptions().setInterleaveOnlyWhenForced(true)));
  passes.addPass(SimplifyCFGPass());
  if (packLanes && host->vectorisers.straightLines) passes.addPass(SLPVectorizerPass());
  passes.addPass(InstCombinePass());
  passes.run(*function, host->analyses);
  measure(host, *function, context, visit);
}
}
