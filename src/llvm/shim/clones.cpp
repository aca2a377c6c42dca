// Makes a function's clone for AVX2, or a loop nest's, and asks LLVM beforehand what one would cost.
#include "processor.h"
#include "weights.h"

#include <llvm/Analysis/LoopAccessAnalysis.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/InstCombine/InstCombine.h>
#include <llvm/Transforms/Scalar/EarlyCSE.h>
#include <llvm/Transforms/Scalar/LoopPassManager.h>
#include <llvm/Transforms/Scalar/LoopRotation.h>
#include <llvm/Transforms/Scalar/SimplifyCFG.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/LoopUtils.h>
#include <llvm/Transforms/Vectorize/LoopVectorize.h>
#include <llvm/Transforms/Vectorize/SLPVectorizer.h>

using namespace llvm;

namespace {

// x86-64-v3, without what could change a result: FMA, F16C's conversions and the 16-byte atomics. `cpuid.cpp` tests for these.
constexpr StringLiteral NEW_FEATURES = ",+avx,+avx2,+bmi,+bmi2,+lzcnt,+movbe,+popcnt,+sse3,+sse4.1,+sse4.2,+ssse3";

// With SSE4.1, LLVM would add just under a half and truncate, which is right in only one rounding mode. Each step here is exact.
void spellOutRound(IntrinsicInst *call) {
  IRBuilder<> builder(call);
  Value *number = call->getArgOperand(0), *whole = builder.CreateUnaryIntrinsic(Intrinsic::trunc, number);
  auto constant = [&](double value) { return ConstantFP::get(number->getType(), value); };
  // Subtracting infinities would trap in a program that asks for that, and so would comparing a NaN.
  Type *bits = number->getType()->getWithNewType(builder.getIntNTy(number->getType()->getScalarSizeInBits()));
  Value *magnitude = builder.CreateBitCast(builder.CreateUnaryIntrinsic(Intrinsic::fabs, number), bits);
  Value *mayHaveFraction = builder.CreateICmpULT(magnitude, builder.CreateBitCast(constant(0x1p52), bits));
  Value *finite = builder.CreateSelect(mayHaveFraction, number, constant(0));
  Value *fraction = builder.CreateUnaryIntrinsic(Intrinsic::fabs, builder.CreateFSub(finite, builder.CreateUnaryIntrinsic(Intrinsic::trunc, finite)));
  Value *step = builder.CreateSelect(builder.CreateFCmpOGE(fraction, constant(0.5)), constant(1), constant(0));
  call->replaceAllUsesWith(builder.CreateCopySign(builder.CreateFAdd(builder.CreateUnaryIntrinsic(Intrinsic::fabs, whole), step), number));
  call->eraseFromParent();
}

// One vector of 32 bytes in an iteration is as much as SSE2's two of 16. So a loop leaves no longer a remainder than it
// did, and its accesses need be no further apart to pass LLVM's own test of their distance.
void limitInterleaving(Host *host, Function &clone, ArrayRef<int> longLoops) {
  for (Loop *loop : host->analyses.getResult<LoopAnalysis>(clone).getLoopsInPreorder()) {
    if (!loop->isInnermost()) continue;
    auto testsDistance = [&] {
      const RuntimePointerChecking *tests = host->analyses.getResult<LoopAccessAnalysis>(clone).getInfo(*loop).getRuntimePointerChecking();
      return tests->Need && tests->getDiffChecks();
    };
    bool isLong = is_contained(longLoops, getIntLoopAttribute(loop, TRIAL_MARK, -1));
    if (!isLong || !loop->getLoopPreheader() || testsDistance()) addStringMetadataToLoop(loop, "llvm.loop.interleave.count", 1);
  }
}

void retarget(Host *host, Function &clone, const CloneShape &shape) {
  clone.addFnAttr("target-features", (clone.getFnAttribute("target-features").getValueAsString() + NEW_FEATURES).str());
  if (clone.getFnAttribute("tune-cpu").getValueAsString() == "generic") clone.addFnAttr("tune-cpu", "x86-64-v3");
  if (!clone.hasFnAttribute("prefer-vector-width")) clone.addFnAttr("prefer-vector-width", std::to_string(shape.vectorBits));
  clone.addFnAttr(IS_CLONE);
  for (Instruction &own : make_early_inc_range(instructions(clone))) {
    auto *call = dyn_cast<IntrinsicInst>(&own);
    Type *type = own.getType()->getScalarType();
    if (call && call->getIntrinsicID() == Intrinsic::round && (type->isFloatTy() || type->isDoubleTy())) spellOutRound(call);
  }
  sealClone(clone);
  // LLVM's costs for the function are among them, and outlast any invalidation.
  host->analyses.clear(clone, "");
  limitInterleaving(host, clone, {shape.longLoops, shape.longLoopCount});
  host->analyses.clear(clone, "");
}

// A copy of the function that only its own entry reaches.
Function *bodyOf(Function &function, StringRef suffix) {
  ValueToValueMapTy map;
  Function *body = CloneFunction(&function, map);
  body->setName(function.getName() + suffix);
  body->setLinkage(GlobalValue::InternalLinkage);
  joinGroupOf(function, *body);
  body->setUnnamedAddr(GlobalValue::UnnamedAddr::Global);
  body->setPrefixData(nullptr);
  body->setPrologueData(nullptr);
  body->eraseMetadataIf([](unsigned kind, MDNode *) { return kind != LLVMContext::MD_dbg && kind != LLVMContext::MD_prof; });
  for (auto kind : {Attribute::AlwaysInline, Attribute::InlineHint}) body->removeFnAttr(kind);
  body->addFnAttr(Attribute::NoInline);
  body->removeFnAttr("warn-stack-size");
  auto &functions = function.getParent()->getFunctionList();
  functions.splice(std::next(function.getIterator()), functions, body->getIterator());
  return body;
}

// A stack then shows one frame for the function, as before. The jump is not demanded, since LLVM fails where it has none.
BasicBlock *jumpTo(Function &from, Function *body, const DebugLoc &place) {
  IRBuilder<> builder(BasicBlock::Create(from.getContext(), "", &from));
  builder.SetCurrentDebugLocation(place);
  CallInst *call = builder.CreateCall(body, SmallVector<Value *>(make_pointer_range(from.args())));
  call->setAttributes(body->getAttributes().removeFnAttributes(from.getContext()));
  call->setCallingConv(body->getCallingConv());
  call->setTailCall();
  builder.CreateRet(call->getType()->isVoidTy() ? nullptr : call);
  return builder.GetInsertBlock();
}

// The function keeps its symbol and address, and becomes a jump to one of two bodies. So neither pays for the other's frame.
Function *cloneWhole(Function &function) {
  Function *baseline = bodyOf(function, ".baseline"), *clone = bodyOf(function, ".avx2");
  for (BasicBlock &block : function) block.dropAllReferences();
  while (!function.empty()) function.back().eraseFromParent();
  DISubprogram *source = function.getSubprogram();
  DebugLoc place = source ? DILocation::get(function.getContext(), source->getLine(), 0, source) : nullptr;
  BasicBlock *entry = BasicBlock::Create(function.getContext(), "", &function);
  BasicBlock *can = jumpTo(function, clone, place);
  branchOnProcessor(entry, place, can, jumpTo(function, baseline, place));
  for (auto kind : {Attribute::StackProtect, Attribute::StackProtectStrong, Attribute::StackProtectReq}) function.removeFnAttr(kind);
  function.removeFnAttr("disable-tail-calls");
  // Without one, LLVM 19 aligns the stack by a push, and undoes that by popping into a register that it should preserve.
  if (function.getCallingConv() == CallingConv::PreserveMost) function.addFnAttr("frame-pointer", "all");
  return clone;
}

// The nest stays where it is for older processors. Returns null if its copy cannot be outlined.
Function *cloneNest(BasicBlock *header) {
  Function &function = *header->getParent();
  DominatorTree dominators(function);
  LoopInfo loops(dominators);
  Loop *loop = loops.getLoopFor(header);
  BasicBlock *test = addEntrance(loop);
  SmallVector<BasicBlock *> region{test->splitBasicBlock(test->getTerminator())};
  append_range(region, loop->blocks());

  SmallVector<Value *> values(region.begin(), region.end());
  paa_clone_region(region.data(), region.size(), values.data(), values.size());
  auto copies = to_vector(map_range(values, [](Value *copy) { return cast<BasicBlock>(copy); }));
  test->getTerminator()->eraseFromParent();
  branchOnProcessor(test, loop->getStartLoc(), copies[0], region[0]);
  Function *clone = paa_outline(copies.data(), copies.size());
  if (!clone) return nullptr;
  clone->setName(function.getName() + ".loop.avx2");
  // Only a function with a count has its branch weights taken for measured ones.
  if (auto calls = function.getEntryCount()) clone->setEntryCount(*calls);
  return clone;
}

// The passes that are still to come, as far as they depend on the processor.
void vectorise(Host *host, Function &function) {
  host->analyses.invalidate(function, PreservedAnalyses::none());
  if (levelsOf(*function.getParent())) leaveLoopsOpen(host, function);
  for (Loop *loop : host->analyses.getResult<LoopAnalysis>(function).getLoopsInPreorder())
    if (getIntLoopAttribute(loop, TRIAL_MARK, -1) < 0) addStringMetadataToLoop(loop, "llvm.loop.isvectorized", 1);
  host->analyses.invalidate(function, PreservedAnalyses::none());
  FunctionPassManager passes;
  passes.addPass(createFunctionToLoopPassAdaptor(LoopRotatePass()));
  passes.addPass(LoopVectorizePass(LoopVectorizeOptions(!host->vectorisers.interleaving, !host->vectorisers.loops)));
  passes.addPass(InstCombinePass());
  passes.addPass(SimplifyCFGPass());
  if (host->vectorisers.straightLines) passes.addPass(SLPVectorizerPass());
  passes.addPass(EarlyCSEPass());
  passes.addPass(InstCombinePass());
  passes.run(function, host->analyses);
}

struct Trial {
  Host *host;
  // The position of a nest's header, or 0 for the whole function.
  size_t header;
  const CloneShape *shape;
  void *context;
  CostVisitor visit;

  void run(Function &scratch) {
    Function *tried = header ? cloneNest(&*std::next(scratch.begin(), header)) : &scratch;
    if (!tried) return;
    if (shape) retarget(host, *tried, *shape);
    vectorise(host, *tried);
    measureOnProcessor(host, *tried, context, visit);
    host->analyses.clear(*tried, "");
  }
};

}  // namespace

extern "C" {

// Visits the costs of the nest at `header`, or else of the function, as a clone. Without a `shape`, they are the function's own.
void paa_price_clone(Host *host, Function *function, BasicBlock *header, const CloneShape *shape, void *context, CostVisitor visit) {
  Trial trial{host, header ? size_t(std::distance(function->begin(), header->getIterator())) : 0, shape, context, visit};
  paa_with_scratch_copy(host, function, &trial, [](void *trial, Function *scratch) { static_cast<Trial *>(trial)->run(*scratch); });
}

// Clones the nest at `header`, or else the function. Returns the clone, or null with the function half changed.
Function *paa_clone_for_processor(Host *host, Function *function, BasicBlock *header, const CloneShape *shape) {
  Function *clone = header ? cloneNest(header) : cloneWhole(*function);
  if (clone) retarget(host, *clone, *shape);
  return clone;
}

void paa_treat_as_clone(Host *host, Function *scratch) { retarget(host, *scratch, {256, nullptr, 0}); }

// Spares other clones the test, where no other definition can take the function's place.
void paa_call_clone_directly(Function *function, Function *clone) {
  if (!function->hasLocalLinkage() || function->hasComdat()) return;
  for (Use &use : make_early_inc_range(function->uses())) {
    auto *call = dyn_cast<CallBase>(use.getUser());
    if (call && call->isCallee(&use) && call->getFunction()->hasFnAttribute(IS_CLONE)) use.set(clone);
  }
}
}
