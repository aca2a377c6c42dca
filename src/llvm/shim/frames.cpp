// Keeps what we add to a function out of its stack frame.
#include "processor.h"

#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/CodeExtractor.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

using namespace llvm;

namespace {

constexpr StringLiteral FRAME_LIMIT = "warn-stack-size";

void promoteVariables(Function &function) {
  SmallVector<AllocaInst *> variables;
  for (Instruction &instruction : function.getEntryBlock())
    if (auto *variable = dyn_cast<AllocaInst>(&instruction); variable && isAllocaPromotable(variable)) variables.push_back(variable);
  DominatorTree dominators(function);
  PromoteMemToReg(variables, dominators);
}

// x86-64 has few integer registers for arguments and fewer for results, and more would take room in the caller's
// frame. So the rest travel in vector registers.
class Passage {
  SmallVector<Type *> given;

 public:
  SmallVector<Type *> types;

  Passage(ArrayRef<Type *> wanted, unsigned integerRegisters) : given(wanted) {
    for (Type *type : wanted) {
      bool isWord = type->isPointerTy() || (type->isIntegerTy() && type->getIntegerBitWidth() <= 64);
      bool overflows = isWord && integerRegisters == 0;
      integerRegisters -= isWord && !overflows;
      types.push_back(overflows ? FixedVectorType::get(type->isPointerTy() ? type : Type::getInt64Ty(type->getContext()), 2) : type);
    }
  }

  Value *pack(IRBuilder<> &builder, unsigned index, Value *value) const {
    if (types[index] == given[index]) return value;
    return builder.CreateInsertElement(types[index], builder.CreateZExtOrBitCast(value, types[index]->getScalarType()), uint64_t(0));
  }

  Value *unpack(IRBuilder<> &builder, unsigned index, Value *value) const {
    return types[index] == given[index] ? value : builder.CreateTruncOrBitCast(builder.CreateExtractElement(value, uint64_t(0)), given[index]);
  }
};

// LLVM's extractor hands results back through pointers, its last arguments. This puts them in registers.
Function *returningResults(Function *old, SmallVector<Type *> results) {
  auto *call = cast<CallInst>(old->user_back());
  size_t outputs = results.size(), inputs = old->arg_size() - outputs;
  bool namesExit = !old->getReturnType()->isVoidTy(), isX86 = isForX86(*old->getParent());
  if (namesExit) results.push_back(old->getReturnType());
  Passage in(old->getFunctionType()->params().take_front(inputs), isX86 ? 6 : UINT_MAX), out(results, isX86 ? 3 : UINT_MAX);
  Type *record = results.empty() ? old->getReturnType() : StructType::get(old->getContext(), out.types);
  Function *made = Function::Create(FunctionType::get(record, in.types, false), GlobalValue::InternalLinkage, "", old->getParent());
  made->takeName(old);
  made->addFnAttrs(AttrBuilder(old->getContext(), old->getAttributes().getFnAttrs()));
  made->copyMetadata(old, 0);
#if LLVM_VERSION_MAJOR <= 20
  made->setIsNewDbgInfoFormat(old->IsNewDbgInfoFormat);
#endif
  made->splice(made->end(), old);

  IRBuilder<> builder(&made->front(), made->front().begin());
  SmallVector<Value *> variables;
  for (size_t index = 0; index < outputs; index++) old->getArg(inputs + index)->replaceAllUsesWith(variables.emplace_back(builder.CreateAlloca(results[index])));
  for (size_t index = 0; index < inputs; index++) old->getArg(index)->replaceAllUsesWith(in.unpack(builder, index, made->getArg(index)));
  for (BasicBlock &block : *made) {
    auto *end = dyn_cast<ReturnInst>(block.getTerminator());
    if (!end || results.empty()) continue;
    builder.SetInsertPoint(end);
    SmallVector<Value *> values;
    for (size_t index = 0; index < results.size(); index++)
      values.push_back(out.pack(builder, index, index < outputs ? builder.CreateLoad(results[index], variables[index]) : end->getReturnValue()));
    builder.CreateAggregateRet(values.data(), values.size());
    end->eraseFromParent();
  }

  builder.SetInsertPoint(call);
  SmallVector<Value *> arguments;
  for (size_t index = 0; index < inputs; index++) arguments.push_back(in.pack(builder, index, call->getArgOperand(index)));
  CallInst *now = builder.CreateCall(made, arguments);
  auto result = [&](unsigned index) { return out.unpack(builder, index, builder.CreateExtractValue(now, index)); };
  for (size_t index = 0; index < outputs; index++) builder.CreateStore(result(index), call->getArgOperand(inputs + index));
  if (namesExit) call->replaceAllUsesWith(result(outputs));
  call->eraseFromParent();
  old->eraseFromParent();
  return made;
}

}  // namespace

extern "C" {

// Visits each call that may lead back to its caller. Null stands for code outside the module. An indirect call leads
// there, and by way of a placeholder for its type to each function of that type whose address is taken.
void paa_each_call(Host *host, Module *module, void *context, void (*visit)(void *, void *caller, void *callee)) {
  for (Function &function : *module) {
    if (function.isDeclaration() || function.doesNotRecurse()) continue;
    bool hasPointer = function.hasAddressTaken();
    if (hasPointer) visit(context, function.getFunctionType(), &function);
    if (hasPointer || !function.hasLocalLinkage()) visit(context, nullptr, &function);
    auto &library = host->analyses.getResult<TargetLibraryAnalysis>(function);
    for (Instruction &instruction : instructions(function)) {
      auto *call = dyn_cast<CallBase>(&instruction);
      if (!call || isa<IntrinsicInst>(call) || call->isInlineAsm() || call->hasFnAttr(COUNTING_CALL)) continue;
      auto *callee = dyn_cast<Function>(call->getCalledOperand()->stripPointerCastsAndAliases());
      LibFunc known;
      if (!callee) visit(context, &function, call->getFunctionType());
      if (callee && !callee->isDeclaration()) visit(context, &function, callee);
      else if (!callee || !(call->doesNotReturn() || (library.getLibFunc(*callee, known) && known != LibFunc_qsort))) visit(context, &function, nullptr);
    }
  }
}

// Moves blocks, of which the first is the only way in, to a function that needs no room in its caller's frame.
// Returns null if they cannot be moved.
Function *paa_outline(BasicBlock **blocks, size_t count) {
  Function &parent = *blocks[0]->getParent();
  promoteVariables(parent);
  CodeExtractor extractor({blocks, count}, nullptr, false, nullptr, nullptr, nullptr, false, false, nullptr, "guarded");
  SetVector<Value *> inputs, outputs;
  Function *extracted = extractor.extractCodeRegion(CodeExtractorAnalysisCache(parent), inputs, outputs);
  if (!extracted) return nullptr;
  Function *made = returningResults(extracted, SmallVector<Type *>(map_range(outputs, std::mem_fn(&Value::getType))));
  auto *call = cast<CallInst>(made->user_back());
  for (auto kind : {Attribute::AlwaysInline, Attribute::InlineHint, Attribute::Memory, Attribute::NoSync, Attribute::StackProtect, Attribute::StackProtectStrong})
    made->removeFnAttr(kind);
  made->removeFnAttr(FRAME_LIMIT);
  made->addFnAttr(Attribute::NoInline);
  made->setDoesNotThrow();
  made->setSection(parent.getSection());
  joinGroupOf(parent, *made);
  Triple target(parent.getParent()->getTargetTriple());
  if (target.isX86() || target.isAArch64()) made->setCallingConv(CallingConv::PreserveMost);
  call->setCallingConv(made->getCallingConv());
  promoteVariables(parent);
  promoteVariables(*made);
  return made;
}

// Withdraws `-Wframe-larger-than` from a function that we have changed, unless one of its variables breaks the limit
// by itself. A few more saved registers must not fail a build.
void paa_lift_frame_limit(Function *function) {
  if (!function->hasFnAttribute(FRAME_LIMIT)) return;
  auto isOverLimit = [&](Instruction &own) {
    auto *variable = dyn_cast<AllocaInst>(&own);
    auto bytes = variable ? variable->getAllocationSize(function->getParent()->getDataLayout()) : std::nullopt;
    return bytes && bytes->getKnownMinValue() >= function->getFnAttributeAsParsedInteger(FRAME_LIMIT);
  };
  if (none_of(function->getEntryBlock(), isOverLimit)) function->removeFnAttr(FRAME_LIMIT);
}
}
