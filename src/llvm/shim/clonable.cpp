// Finds the code that computes the same, and links and runs the same, when it is compiled for a newer processor.
#include "processor.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/BlockFrequencyInfo.h>
#include <llvm/Analysis/BranchProbabilityInfo.h>
#include <llvm/Analysis/ProfileSummaryInfo.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Operator.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

using namespace llvm;

namespace {

constexpr StringLiteral BASELINE_FEATURES[] = {"+cmov", "+cx8", "+fxsr", "+mmx", "+sse", "+sse2", "+x87"};
// Tools that expect one entry for each function, and freestanding code, where `cpuid` or a new variable may be out of place.
constexpr StringLiteral BARRING_ATTRIBUTES[] = {"instrument-function-entry-inlined", "instrument-function-exit-inlined", "fentry-call", "patchable-function-entry",
                                                "function-instrument", "xray-instruction-threshold", "split-stack", "no-builtins",
                                                "no_caller_saved_registers"};
constexpr Attribute::AttrKind BARRING_KINDS[] = {Attribute::StrictFP, Attribute::NoImplicitFloat, Attribute::SanitizeAddress, Attribute::SanitizeHWAddress,
                                                 Attribute::SanitizeMemory, Attribute::SanitizeThread, Attribute::SafeStack};

// With AVX such a vector is passed in other registers.
bool holdsWideVector(Type *type) {
  return (type->isVectorTy() && type->getPrimitiveSizeInBits().getKnownMinValue() > 128) || any_of(type->subtypes(), holdsWideVector);
}

// The linker may discard such a variable together with the function, and would keep the clone.
bool isLocalToGroup(Value *value) {
  if (auto *global = dyn_cast<GlobalValue>(value)) return global->hasLocalLinkage() && global->hasComdat();
  auto *expression = dyn_cast<ConstantExpr>(value);
  return expression && any_of(expression->operands(), isLocalToGroup);
}

// These flags let LLVM choose the result by the width of its vectors, so it would differ between processors.
bool hasLooseArithmetic(Instruction &instruction) {
  if (!isa<FPMathOperator>(instruction)) return false;
  FastMathFlags flags = instruction.getFastMathFlags();
  return flags.allowReassoc() || flags.allowReciprocal() || flags.approxFunc() || (flags.noNaNs() && flags.noSignedZeros());
}

bool isOnlyComments(StringRef assembly) {
  return all_of(split(assembly, '\n'), [](StringRef line) { return line.trim().empty() || line.ltrim().starts_with("#"); });
}

bool asksAboutCaller(Instruction &instruction) {
  namespace I = Intrinsic;
  constexpr I::ID QUESTIONS[] = {I::returnaddress, I::addressofreturnaddress, I::frameaddress, I::sponentry, I::eh_dwarf_cfa};
  return isa<IntrinsicInst>(instruction) && is_contained(QUESTIONS, cast<IntrinsicInst>(instruction).getIntrinsicID());
}

bool meansTheSameInClone(Instruction &instruction) {
  if (auto *call = dyn_cast<CallBase>(&instruction)) {
    // Assembly may define a label, or be slow beside AVX. Without instructions it is only a barrier.
    auto *assembly = dyn_cast<InlineAsm>(call->getCalledOperand());
    if (assembly && !isOnlyComments(assembly->getAsmString())) return false;
    // A call of a function with the attribute `warning` would warn twice.
    if (call->cannotDuplicate() || call->hasFnAttr("dontcall-warn") || call->hasFnAttr("dontcall-error")) return false;
  }
  auto isAwkward = [](Value *operand) { return holdsWideVector(operand->getType()) || isLocalToGroup(operand); };
  return !isAwkward(&instruction) && none_of(instruction.operands(), isAwkward) && !hasLooseArithmetic(instruction) && !asksAboutCaller(instruction);
}

// Whether it runs none of the program's functions, in this file or at link time, and does not depend on its frame.
bool keepsToItself(Instruction &instruction, TargetLibraryInfo &library) {
  namespace I = Intrinsic;
  constexpr I::ID ABOUT_THE_FRAME[] = {I::stacksave, I::stackrestore, I::vastart, I::eh_typeid_for, I::read_register, I::write_register};
  auto *call = dyn_cast<CallBase>(&instruction);
  if (!call) return true;
  if (!isa<CallInst>(call) || !call->doesNotThrow()) return false;
  if (isa<IntrinsicInst>(call)) return !is_contained(ABOUT_THE_FRAME, call->getIntrinsicID());
  LibFunc known;
  return call->isInlineAsm() || call->hasFnAttr(COUNTING_CALL) || (library.getLibFunc(*call, known) && known != LibFunc_qsort);
}

bool comesFromArguments(Value *value, unsigned depth = 4) {
  auto *step = dyn_cast<Instruction>(value);
  if (!step || step->mayReadFromMemory() || isa<PHINode>(step) || !depth) return isa<Argument>(value) && !value->getType()->isPointerTy();
  return any_of(step->operands(), [&](Value *operand) { return comesFromArguments(operand, depth - 1); });
}

// Where the linker inlines the loop, a caller's constants may take away more work than a clone saves.
bool mayShrinkAtLinkTime(Loop *loop) {
  auto computesWithArgument = [&](Instruction &own) {
    auto isArgument = [&](Value *operand) { return loop->isLoopInvariant(operand) && comesFromArguments(operand); };
    return !isa<ICmpInst, PHINode, GetElementPtrInst>(own) && any_of(own.operands(), isArgument);
  };
  return paa_may_be_inlined_at_link_time(loop->getHeader()->getParent()) &&
         any_of(loop->blocks(), [&](BasicBlock *block) { return any_of(*block, computesWithArgument); });
}

bool canBeOutlined(Loop *loop, TargetLibraryInfo &library) {
  auto canMove = [&](Instruction &own) {
    // LLVM's extractor would start a variable's life before the loop, and so forget its value.
    bool isTiedToFrame = isa<AllocaInst>(own) || own.isLifetimeStartOrEnd();
    return meansTheSameInClone(own) && keepsToItself(own, library) && !isTiedToFrame;
  };
  return all_of(loop->blocks(), [&](BasicBlock *block) { return !block->isEHPad() && all_of(*block, canMove); });
}

using NestVisitor = void (*)(void *context, BasicBlock *header, const int *marks, size_t count, unsigned instructions);

void visitNests(Loop *loop, TargetLibraryInfo &library, void *context, NestVisitor visit) {
  if (getIntLoopAttribute(loop, TRIAL_MARK, -1) < 0 || !canBeOutlined(loop, library) || mayShrinkAtLinkTime(loop)) {
    for (Loop *inner : *loop) visitNests(inner, library, context, visit);
    return;
  }
  SmallVector<int> marks;
  for (Loop *each : loop->getLoopsInPreorder())
    if (int mark = getIntLoopAttribute(each, TRIAL_MARK, -1); mark >= 0) marks.push_back(mark);
  unsigned size = 0;
  for (BasicBlock *block : loop->blocks()) size += block->sizeWithoutDebug();
  visit(context, loop->getHeader(), marks.data(), marks.size(), size);
}

}  // namespace

extern "C" {

// Whether it is built for plain x86-64, with no feature turned on or off.
bool paa_is_for_baseline(Function *function) {
  SmallVector<StringRef> features;
  SplitString(function->getFnAttribute("target-features").getValueAsString(), features, ",");
  bool isPlain = function->getFnAttribute("target-cpu").getValueAsString() == "x86-64" && is_contained(features, "+sse2") &&
                 all_of(features, [](StringRef feature) { return is_contained(BASELINE_FEATURES, feature); });
  auto has = [&](auto attribute) { return function->hasFnAttribute(attribute); };
  // Clang gives that name to the oldest of the user's own clones. Code in a section of its own may be moved.
  bool isPlacedByUser = function->getName().contains(".default") || function->hasSection();
  bool hasUsualEntry = is_contained({CallingConv::C, CallingConv::Fast, CallingConv::Win64}, function->getCallingConv());
  return isPlain && hasUsualEntry && !isPlacedByUser && none_of(BARRING_ATTRIBUTES, has) && none_of(BARRING_KINDS, has);
}

// Whether a jump at its entry can hand a call over to a clone.
bool paa_can_clone_whole(Host *host, Function *function) {
  auto isInMemory = [](Argument &argument) { return argument.hasPassPointeeByValueCopyAttr(); };
  if (function->isVarArg() || any_of(function->args(), isInMemory) || holdsWideVector(function->getFunctionType())) return false;
  // A warning about its frame must come once, under its own name.
  bool mayWarn = function->hasFnAttribute("warn-stack-size") && isa<AllocaInst>(function->front().front());
  // The linker would inline other files' code into the clone, with all its facts and flags.
  bool mayCall = !isForLto(*function->getParent());
  auto &library = host->analyses.getResult<TargetLibraryAnalysis>(*function);
  return !mayWarn && all_of(instructions(function), [&](Instruction &own) { return meansTheSameInClone(own) && (mayCall || keepsToItself(own, library)); });
}

// Visits each largest nest of marked loops that can move to a function of its own. Its outermost loop's mark comes first.
void paa_each_clonable_nest(Host *host, Function *function, void *context, NestVisitor visit) {
  DominatorTree dominators(*function);
  LoopInfo loops(dominators);
  auto &library = host->analyses.getResult<TargetLibraryAnalysis>(*function);
  for (Loop *loop : loops) visitNests(loop, library, context, visit);
}

// Whether it counts bits or rounds numbers, which takes x86-64 many instructions or a call, and newer processors one.
bool paa_has_slow_scalars(Function *function) {
  namespace I = Intrinsic;
  constexpr I::ID SLOW[] = {I::ctpop, I::ctlz, I::floor, I::ceil, I::trunc, I::rint, I::nearbyint, I::round};
  return any_of(instructions(function), [&](Instruction &own) { return isa<IntrinsicInst>(own) && is_contained(SLOW, cast<IntrinsicInst>(own).getIntrinsicID()); });
}

bool paa_is_hot_by_branch_counts(Host *host, Function *function) {
  auto &loops = host->analyses.getResult<LoopAnalysis>(*function);
  BranchProbabilityInfo probabilities(*function, loops);
  BlockFrequencyInfo frequencies(*function, probabilities, loops);
  return ProfileSummaryInfo(*function->getParent()).isFunctionHotInCallGraph(function, frequencies);
}

unsigned paa_function_size(Function *function) { return function->getInstructionCount(); }
}
