// Asks the processor, once for each object, whether it can run clones. It needs no library, relocation or
// constructor, so the answer is there for an ifunc resolver of a static program too.
#include "processor.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/MDBuilder.h>

using namespace llvm;

namespace {

constexpr StringLiteral ANSWER = "paa.has_avx2", ASK = "paa.ask_processor";
enum Answer { No = -1, Unknown = 0, Yes = 1 };
enum Register { Eax, Ebx, Ecx };

// In ECX of leaf 1.
constexpr uint32_t SSE3 = 1, SSSE3 = 1 << 9, SSE4_1 = 1 << 19, SSE4_2 = 1 << 20, MOVBE = 1 << 22, POPCNT = 1 << 23, OSXSAVE = 1 << 27, AVX = 1 << 28;
// In EBX of leaf 7.
constexpr uint32_t BMI1 = 1 << 3, AVX2 = 1 << 5, BMI2 = 1 << 8;
// In ECX of leaf 0x80000001.
constexpr uint32_t LZCNT = 1 << 5;
// In XCR0: the kernel saves both halves of the vector registers.
constexpr uint32_t VECTOR_STATE = 6;

Value *runInstruction(IRBuilder<> &builder, StringRef name, StringRef registers, unsigned results, ArrayRef<Value *> inputs, Register wanted) {
  Type *word = builder.getInt32Ty();
  auto *type = FunctionType::get(StructType::get(builder.getContext(), SmallVector<Type *>(results, word)), SmallVector<Type *>(inputs.size(), word), false);
  return builder.CreateExtractValue(builder.CreateCall(InlineAsm::get(type, name, registers, true), inputs), wanted);
}

Value *cpuid(IRBuilder<> &builder, uint32_t leaf, Register wanted) {
  return runInstruction(builder, "cpuid", "={ax},={bx},={cx},={dx},{ax},{cx}", 4, {builder.getInt32(leaf), builder.getInt32(0)}, wanted);
}

GlobalVariable *answerOf(Module &module) {
  if (GlobalVariable *known = module.getNamedGlobal(ANSWER)) return known;
  Type *byte = Type::getInt8Ty(module.getContext());
  return new GlobalVariable(module, byte, false, GlobalValue::InternalLinkage, ConstantInt::get(byte, Unknown), ANSWER);
}

// Returns the answer, and keeps it. Threads that ask at once all write the same.
Function *askerOf(Module &module) {
  if (Function *known = module.getFunction(ASK)) return known;
  LLVMContext &context = module.getContext();
  auto *ask = Function::createWithDefaultAttr(FunctionType::get(Type::getInt1Ty(context), false), GlobalValue::InternalLinkage, 0, ASK, &module);
  for (auto kind : {Attribute::NoInline, Attribute::NoUnwind, Attribute::Cold, Attribute::OptimizeForSize}) ask->addFnAttr(kind);
  ask->setCallingConv(CallingConv::PreserveMost);
  BasicBlock *first = BasicBlock::Create(context, "", ask), *further = BasicBlock::Create(context, "", ask), *done = BasicBlock::Create(context, "", ask);

  IRBuilder<> builder(first);
  auto hasAll = [&](Value *bits, uint32_t wanted) { return builder.CreateICmpEQ(builder.CreateAnd(bits, wanted), builder.getInt32(wanted)); };
  Value *hasLeaf = builder.CreateICmpUGE(cpuid(builder, 0, Eax), builder.getInt32(7));
  Value *hasAvx = hasAll(cpuid(builder, 1, Ecx), SSE3 | SSSE3 | SSE4_1 | SSE4_2 | MOVBE | POPCNT | OSXSAVE | AVX);
  // Without OSXSAVE, `xgetbv` faults.
  builder.CreateCondBr(builder.CreateAnd(hasLeaf, hasAvx), further, done);

  builder.SetInsertPoint(further);
  Value *isSaved = hasAll(runInstruction(builder, "xgetbv", "={ax},={dx},{cx}", 2, builder.getInt32(0), Eax), VECTOR_STATE);
  Value *hasAvx2 = hasAll(cpuid(builder, 7, Ebx), BMI1 | AVX2 | BMI2);
  Value *hasLzcnt = hasAll(cpuid(builder, 0x80000001, Ecx), LZCNT);
  Value *hasRest = builder.CreateAnd({isSaved, hasAvx2, hasLzcnt});
  builder.CreateBr(done);

  builder.SetInsertPoint(done);
  PHINode *can = builder.CreatePHI(builder.getInt1Ty(), 2);
  can->addIncoming(builder.getFalse(), first);
  can->addIncoming(hasRest, further);
  Value *answer = builder.CreateSelect(can, builder.getInt8(Yes), ConstantInt::getSigned(builder.getInt8Ty(), No));
  builder.CreateStore(answer, answerOf(module))->setAtomic(AtomicOrdering::Monotonic);
  builder.CreateRet(can);
  return ask;
}

}  // namespace

void branchOnProcessor(BasicBlock *block, const DebugLoc &place, BasicBlock *can, BasicBlock *cannot) {
  Function *function = block->getParent();
  Module &module = *function->getParent();
  BasicBlock *notYes = BasicBlock::Create(module.getContext(), "", function, cannot), *unknown = BasicBlock::Create(module.getContext(), "", function);
  MDBuilder weights(module.getContext());
  IRBuilder<> builder(block);
  builder.SetCurrentDebugLocation(place);
  // Each test reads for itself, so that it is one instruction and takes no register.
  auto isAnswer = [&](Answer wanted) {
    LoadInst *answer = builder.CreateLoad(builder.getInt8Ty(), answerOf(module));
    answer->setAtomic(AtomicOrdering::Monotonic);
    return builder.CreateICmpEQ(answer, ConstantInt::getSigned(builder.getInt8Ty(), wanted));
  };
  // Never so sure that LLVM would compile the code for older processors badly.
  builder.CreateCondBr(isAnswer(Yes), can, notYes, weights.createBranchWeights(3, 1));
  builder.SetInsertPoint(notYes);
  builder.CreateCondBr(isAnswer(No), cannot, unknown, weights.createBranchWeights(1 << 20, 1));
  builder.SetInsertPoint(unknown);
  CallInst *asked = builder.CreateCall(askerOf(module));
  asked->setCallingConv(CallingConv::PreserveMost);
  builder.CreateCondBr(asked, can, cannot);
  paa_allow_probes(function);
}
