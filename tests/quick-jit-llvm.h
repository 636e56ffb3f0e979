/* The part of LLVM's C interface that quick-jit.c uses. Its own headers come in a package of 300 MB. */
#pragma once

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

typedef void *Ref;

enum { VOID_TYPE = 0, HALF_TYPE = 1, FLOAT_TYPE = 2, INTEGER_TYPE = 8, POINTER_TYPE = 12, VECTOR_TYPE = 13 };
enum { ADD = 8, FADD = 9, FMUL = 13, AND = 23, XOR = 25, LOAD = 27, STORE = 28, BIT_CAST = 41 };
enum { PHI = 44, CALL = 45, FENCE = 55, ATOMIC_RMW = 57 };
enum { INTERNAL_LINKAGE = 8 };

Ref LLVMAddFunction(Ref module, const char *name, Ref type);
void LLVMAddIncoming(Ref phi, Ref *values, Ref *blocks, unsigned count);
void LLVMAddTargetDependentFunctionAttr(Ref function, const char *name, const char *value);
Ref LLVMAppendBasicBlockInContext(Ref context, Ref function, const char *name);
Ref LLVMBuildBitCast(Ref builder, Ref value, Ref type, const char *name);
Ref LLVMBuildCall2(Ref builder, Ref type, Ref function, Ref *arguments, unsigned count, const char *name);
Ref LLVMBuildFreeze(Ref builder, Ref value, const char *name);
Ref LLVMBuildPhi(Ref builder, Ref type, const char *name);
Ref LLVMBuildRet(Ref builder, Ref value);
Ref LLVMBuildRetVoid(Ref builder);
Ref LLVMBuildSExt(Ref builder, Ref value, Ref type, const char *name);
Ref LLVMBuildTrunc(Ref builder, Ref value, Ref type, const char *name);
Ref LLVMContextCreate(void);
void LLVMContextSetDiscardValueNames(Ref context, int discard);
unsigned LLVMCountIncoming(Ref phi);
Ref LLVMCreateBuilderInContext(Ref context);
void LLVMDisposeBuilder(Ref builder);
Ref LLVMFunctionType(Ref result, Ref *parameters, unsigned count, int is_variadic);
Ref LLVMGetBasicBlockParent(Ref block);
Ref LLVMGetBasicBlockTerminator(Ref block);
Ref LLVMGetCalledValue(Ref call);
Ref LLVMGetElementType(Ref type);
Ref LLVMGetFirstBasicBlock(Ref function);
Ref LLVMGetFirstInstruction(Ref block);
Ref LLVMGetFirstUse(Ref value);
Ref LLVMGetIncomingBlock(Ref phi, unsigned index);
int LLVMGetInstructionOpcode(Ref instruction);
Ref LLVMGetInstructionParent(Ref instruction);
unsigned LLVMGetIntTypeWidth(Ref type);
Ref LLVMGetLastFunction(Ref module);
Ref LLVMGetModuleContext(Ref module);
Ref LLVMGetNextBasicBlock(Ref block);
Ref LLVMGetNextInstruction(Ref instruction);
Ref LLVMGetNextUse(Ref use);
int LLVMGetNumOperands(Ref value);
Ref LLVMGetOperand(Ref value, unsigned index);
Ref LLVMGetParam(Ref function, unsigned index);
Ref LLVMGetPreviousFunction(Ref function);
int LLVMGetTypeKind(Ref type);
const char *LLVMGetValueName2(Ref value, size_t *length);
unsigned LLVMGetVectorSize(Ref type);
Ref LLVMGlobalGetValueType(Ref global);
void LLVMInsertIntoBuilder(Ref builder, Ref instruction);
Ref LLVMInstructionClone(Ref instruction);
void LLVMInstructionEraseFromParent(Ref instruction);
Ref LLVMIntTypeInContext(Ref context, unsigned bits);
Ref LLVMIsAFunction(Ref value);
Ref LLVMIsAInstruction(Ref value);
Ref LLVMIsATerminatorInst(Ref value);
int LLVMIsConstant(Ref value);
int LLVMIsUndef(Ref value);
void LLVMParseCommandLineOptions(int count, const char *const *arguments, const char *overview);
void LLVMPositionBuilderAtEnd(Ref builder, Ref block);
void LLVMPositionBuilderBefore(Ref builder, Ref instruction);
void LLVMReplaceAllUsesWith(Ref old_value, Ref new_value);
Ref LLVMRunPasses(Ref module, const char *passes, Ref machine, Ref options);
void LLVMSetLinkage(Ref global, int linkage);
void LLVMSetOperand(Ref user, unsigned index, Ref value);
void LLVMSetTargetMachineFastISel(Ref machine, int enable);
Ref LLVMTypeOf(Ref value);
Ref LLVMVectorType(Ref element, unsigned count);

/* The Vulkan loader opens drivers privately, so only a search from the driver finds its LLVM. */
static _Atomic(void *) driver;

#define FIND(symbol)                                                                                         \
  ({                                                                                                         \
    static _Atomic(void *) found;                                                                            \
    found ? found : (found = dlsym(driver, symbol));                                                         \
  })
#define LLVM(name) ((__typeof__(&LLVM##name))FIND("LLVM" #name))

/* Whether two instructions differ in nothing but their operands' values. Only the C++ interface can tell. */
static inline bool is_same_operation(Ref a, Ref b)
{
  return ((bool (*)(Ref, Ref, unsigned))FIND("_ZNK4llvm11Instruction17isSameOperationAsEPKS0_j"))(a, b, 0);
}
