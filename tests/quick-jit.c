/* Preloaded, this has lavapipe compile kernels two to three times as fast, and changes no result.
 *
 * Most of the tests' time is LLVM's choice of instructions. Each load and store of a kernel is a gather or a
 * scatter, which LLVM expands on the spot into a branch for every lane. Here they become calls, so that it
 * expands each kind once. This acts only with GALLIVM_PERF=nopt.
 *
 * LLVM's C interface is declared here, since its headers come in a package of 300 MB. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

typedef void *Ref;

Ref LLVMRunPasses(Ref module, const char *passes, Ref machine, Ref options);
Ref LLVMAddFunction(Ref module, const char *name, Ref type);
Ref LLVMAppendBasicBlockInContext(Ref context, Ref function, const char *name);
Ref LLVMBuildCall2(Ref builder, Ref type, Ref function, Ref *arguments, unsigned count, const char *name);
Ref LLVMBuildRet(Ref builder, Ref value);
Ref LLVMBuildRetVoid(Ref builder);
unsigned LLVMCountParams(Ref function);
Ref LLVMCreateBuilderInContext(Ref context);
void LLVMDisposeBuilder(Ref builder);
Ref LLVMGetFirstFunction(Ref module);
Ref LLVMGetFirstUse(Ref value);
Ref LLVMGetModuleContext(Ref module);
Ref LLVMGetNextFunction(Ref function);
Ref LLVMGetOperand(Ref value, unsigned index);
Ref LLVMGetParam(Ref function, unsigned index);
int LLVMGetTypeKind(Ref type);
Ref LLVMGetUser(Ref use);
const char *LLVMGetValueName2(Ref value, size_t *length);
Ref LLVMGlobalGetValueType(Ref global);
void LLVMParseCommandLineOptions(int count, const char *const *arguments, const char *overview);
void LLVMPositionBuilderAtEnd(Ref builder, Ref block);
void LLVMReplaceAllUsesWith(Ref old_value, Ref new_value);
void LLVMSetLinkage(Ref global, int linkage);
Ref LLVMTypeOf(Ref value);

enum { VOID_TYPE = 0, INTEGER_TYPE = 8, INTERNAL_LINKAGE = 8, MOST_ARGUMENTS = 4 };

/* The Vulkan loader opens drivers privately, so only a search from the driver finds its LLVM. */
static _Atomic(void *) driver;
#define LLVM(name) ((__typeof__(&LLVM##name))dlsym(driver, "LLVM" #name))

static const char *const EXPANDED[] = {"llvm.masked.gather.", "llvm.masked.scatter.",
                                       "llvm.vector.reduce.fadd."};

static int is_expanded(Ref function)
{
  size_t length;
  const char *name = LLVM(GetValueName2)(function, &length);
  for (size_t i = 0; i < sizeof EXPANDED / sizeof *EXPANDED; i++)
    if (strncmp(name, EXPANDED[i], strlen(EXPANDED[i])) == 0)
      return 1;
  return 0;
}

/* Sends the calls of @intrinsic through a new function. */
static void wrap(Ref module, Ref intrinsic)
{
  Ref context = LLVM(GetModuleContext)(module), type = LLVM(GlobalGetValueType)(intrinsic);
  Ref some_call = LLVM(GetUser)(LLVM(GetFirstUse)(intrinsic));
  Ref wrapper = LLVM(AddFunction)(module, "wrapper", type), arguments[MOST_ARGUMENTS];
  unsigned count = LLVM(CountParams)(wrapper);
  LLVM(SetLinkage)(wrapper, INTERNAL_LINKAGE);
  LLVM(ReplaceAllUsesWith)(intrinsic, wrapper);
  for (unsigned i = 0; i < count; i++) {
    Ref parameter = LLVM(GetParam)(wrapper, i);
    /* The one integer is the alignment. It must be a constant, and lavapipe always gives the element's size.
     */
    int is_alignment = LLVM(GetTypeKind)(LLVM(TypeOf)(parameter)) == INTEGER_TYPE;
    arguments[i] = is_alignment ? LLVM(GetOperand)(some_call, i) : parameter;
  }
  Ref builder = LLVM(CreateBuilderInContext)(context);
  LLVM(PositionBuilderAtEnd)(builder, LLVM(AppendBasicBlockInContext)(context, wrapper, ""));
  Ref result = LLVM(BuildCall2)(builder, type, intrinsic, arguments, count, "");
  if (LLVM(GetTypeKind)(LLVM(TypeOf)(result)) == VOID_TYPE)
    LLVM(BuildRetVoid)(builder);
  else
    LLVM(BuildRet)(builder, result);
  LLVM(DisposeBuilder)(builder);
}

/* The "fast" selector gives up on vectors of booleans, and so does most of its work twice. */
static void choose_code_generator(void)
{
  static const char *const OPTIONS[] = {"quick-jit", "-fast-isel=false", "-pre-RA-sched=fast"};
  LLVM(ParseCommandLineOptions)(sizeof OPTIONS / sizeof *OPTIONS, OPTIONS, NULL);
}

Ref LLVMRunPasses(Ref module, const char *passes, Ref machine, Ref options)
{
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  Dl_info caller;
  if (!driver && dladdr(__builtin_return_address(0), &caller))
    driver = dlopen(caller.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  if (strcmp(passes, "mem2reg") != 0) /* which is all that "nopt" leaves */
    return LLVM(RunPasses)(module, passes, machine, options);
  pthread_once(&once, choose_code_generator);
  /* These few cost less than the code that they remove would. */
  Ref error = LLVM(RunPasses)(module, "function(sroa,early-cse,simplifycfg,adce)", machine, options);
  for (Ref function = LLVM(GetFirstFunction)(module); function; function = LLVM(GetNextFunction)(function))
    if (is_expanded(function) && LLVM(GetFirstUse)(function))
      wrap(module, function);
  return error;
}
