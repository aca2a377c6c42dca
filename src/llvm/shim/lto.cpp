// Keeps a module's meaning when `PAA_LTO` merges it with others.
#include "host.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

using namespace llvm;

namespace {

// These read files from the compile's folder, or change how the assembly of the next module is read.
constexpr StringLiteral LOCAL_DIRECTIVES[] = {".incbin", ".include", ".macro", ".ifdef", ".ifndef"};

bool dependsOnModule(StringRef assembly, const Module &module) {
  SmallVector<StringRef> words;
  SplitString(assembly, words, " \t\r\n,;:()[]{}+-*@$\"");
  return any_of(words, [&](StringRef word) { return is_contained(LOCAL_DIRECTIVES, word) || module.getNamedValue(word); });
}

}  // namespace

extern "C" {

// Whether it has assembly that reads a file or names one of its symbols, which LTO may rename or remove.
bool paa_assembly_needs_own_object(Module *module) {
  for (Function &function : *module)
    for (Instruction &instruction : instructions(function)) {
      auto *call = dyn_cast<CallBase>(&instruction);
      auto *assembly = call ? dyn_cast<InlineAsm>(call->getCalledOperand()) : nullptr;
      if (assembly && dependsOnModule(assembly->getAsmString(), *module)) return true;
    }
  return dependsOnModule(module->getModuleInlineAsm(), *module);
}

// Without FMA, `a * b + c` is rounded twice. It would be rounded once if it were inlined into another file's
// function that has FMA, or folded with that file's constants.
void paa_split_multiply_adds(Module *module) {
  for (Function &function : *module) {
    if (canFuse(function)) continue;
    for (Instruction &instruction : make_early_inc_range(instructions(function))) {
      auto *call = dyn_cast<IntrinsicInst>(&instruction);
      if (call && call->getIntrinsicID() == Intrinsic::fmuladd) settleFusion(call);
    }
  }
}
}
