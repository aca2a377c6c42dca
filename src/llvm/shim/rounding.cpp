// Finds the functions whose results depend on how LLVM optimises them.
#include "processor.h"

#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Operator.h>

using namespace llvm;

namespace {

// LLVM unrolls no longer loop altogether, even once it is vectorised.
constexpr unsigned MAX_UNROLLED_ITERATIONS = 4096;
constexpr size_t MAX_TRACED_VALUES = 64;

// If the value comes only from constants and constant tables, the phis on the way.
std::optional<SmallVector<PHINode *>> phisFromConstants(Instruction &value, bool mayHaveConstantArguments) {
  SmallSetVector<Value *, 16> sources;
  sources.insert(&value);
  SmallVector<PHINode *> phis;
  for (size_t next = 0; next < sources.size(); next++) {
    auto *variable = dyn_cast<GlobalVariable>(sources[next]->stripInBoundsConstantOffsets());
    if (isa<Constant>(sources[next]) && (!variable || variable->isConstant())) continue;
    if (isa<Argument>(sources[next]) && !sources[next]->getType()->isPointerTy() && mayHaveConstantArguments) continue;
    auto *source = dyn_cast<Instruction>(sources[next]);
    if (!source || isa<AllocaInst>(source) || (isa<CallBase>(source) && !isa<IntrinsicInst>(source)) || next > MAX_TRACED_VALUES) return std::nullopt;
    if (auto *phi = dyn_cast<PHINode>(source)) phis.push_back(phi);
    sources.insert(source->value_op_begin(), source->value_op_end());
  }
  return phis;
}

// Whether it keeps the greatest or least value of a loop, in a register or in memory. Between zeros of two signs, the
// winner then depends on the number of lanes.
bool isRunningExtreme(Instruction &call, LoopInfo &loops) {
  Loop *loop = loops.getLoopFor(call.getParent());
  auto isCarried = [&](Value *operand) {
    auto *load = dyn_cast<LoadInst>(operand);
    auto writesBack = [&](User *user) { return isa<StoreInst>(user) && getLoadStorePointerOperand(user) == load->getPointerOperand(); };
    if (load) return loop->isLoopInvariant(load->getPointerOperand()) && any_of(load->getPointerOperand()->users(), writesBack);
    return isa<PHINode>(operand) && cast<PHINode>(operand)->getParent() == loop->getHeader();
  };
  return loop && any_of(call.operands(), isCarried);
}

}  // namespace

extern "C" {

// Whether a result depends on which loops LLVM vectorises or which values it keeps in registers, although the user
// has not allowed reassociation. So it is with `-fveclib`, `-ffp-contract=fast` and `-freciprocal-math`.
bool paa_rounding_may_vary(Host *host, Function *function) {
  auto &library = host->analyses.getResult<TargetLibraryAnalysis>(*function);
  return any_of(instructions(function), [&](Instruction &own) {
    if (!isa<FPMathOperator>(own) || own.hasAllowReassoc()) return false;
    if (auto *call = dyn_cast<CallInst>(&own))
      return call->getCalledFunction() && (call->hasApproxFunc() || library.isFunctionVectorizable(call->getCalledFunction()->getName()));
    return (own.getOpcode() == Instruction::FMul && own.hasAllowContract() && canFuse(*function)) ||
           (own.getOpcode() == Instruction::FDiv && own.hasAllowReciprocal());
  });
}

// The same under any flags, for a function that has been simplified. So it is with an `a * b + c` that becomes constant
// if its loops are unrolled: LLVM then rounds it once, where the processor rounds it twice. With `mayFoldAtLinkTime`,
// a small function's callers in other files may make any of its numbers constant.
bool paa_depends_on_loop_shapes(Host *host, Function *function, bool mayFoldAtLinkTime) {
  SmallVector<SmallVector<PHINode *>> suspects;
  SmallVector<Instruction *> extremes;
  for (Instruction &own : instructions(function)) {
    auto *call = dyn_cast<IntrinsicInst>(&own);
    if (!call || !isa<FPMathOperator>(call) || call->hasAllowReassoc()) continue;
    if (is_contained({Intrinsic::minnum, Intrinsic::maxnum}, call->getIntrinsicID())) extremes.push_back(call);
    if (call->getIntrinsicID() != Intrinsic::fmuladd || canFuse(*function)) continue;
    if (mayFoldAtLinkTime && paa_may_be_inlined_at_link_time(function)) return true;
    if (auto phis = phisFromConstants(own, mayFoldAtLinkTime && isOpenToInlining(*function))) suspects.push_back(*phis);
  }
  if (suspects.empty() && extremes.empty()) return false;
  DominatorTree dominators(*function);
  LoopInfo loops(dominators);
  if (any_of(extremes, [&](Instruction *call) { return isRunningExtreme(*call, loops); })) return true;
  AssumptionCache assumptions(*function);
  ScalarEvolution evolution(*function, host->analyses.getResult<TargetLibraryAnalysis>(*function), assumptions, dominators, loops);
  auto mayUnroll = [&](PHINode *phi) {
    unsigned most = loops.isLoopHeader(phi->getParent()) ? evolution.getSmallConstantMaxTripCount(loops.getLoopFor(phi->getParent())) : 0;
    return most > 0 && most <= MAX_UNROLLED_ITERATIONS;
  };
  return any_of(suspects, [&](ArrayRef<PHINode *> phis) { return all_of(phis, mayUnroll); });
}
}
