/* The calls of ONNX Runtime's C API that are used, each with its place in the library's table.
 *
 * That table only ever grows, so a place holds for every later version, and building needs no header.
 * Debian's header could not name the newer calls anyway. tests/engine/calls.c checks these against the real
 * ones. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct OrtEnv OrtEnv;
typedef struct OrtEpAssignedNode OrtEpAssignedNode;
typedef struct OrtEpAssignedSubgraph OrtEpAssignedSubgraph;
typedef struct OrtEpDevice OrtEpDevice;
typedef struct OrtHardwareDevice OrtHardwareDevice;
typedef struct OrtMemoryInfo OrtMemoryInfo;
typedef struct OrtRunOptions OrtRunOptions;
typedef struct OrtSession OrtSession;
typedef struct OrtSessionOptions OrtSessionOptions;
typedef struct OrtStatus OrtStatus;
typedef struct OrtTensorTypeAndShapeInfo OrtTensorTypeAndShapeInfo;
typedef struct OrtTypeInfo OrtTypeInfo;
typedef struct OrtValue OrtValue;

/* The values of its enums. */
enum { XPU_ORT_LOG_VERBOSE = 0, XPU_ORT_LOG_WARNING = 2, XPU_ORT_LOG_ERROR = 3 };
enum { XPU_ORT_HARDWARE_NPU = 2 };
enum { XPU_ORT_DEVICE_ALLOCATOR = 0, XPU_ORT_DEFAULT_MEMORY = 0 };

typedef void XpuOrtLogger(void *data, unsigned severity, const char *category, const char *id,
                          const char *place, const char *message);

/* X(place, name, result, arguments...), by the version 1.N that has them. */
// clang-format off
#define XPU_ORT_OWN_OPTIONS(X, name, v2, append, create, update, release) \
  X(append, SessionOptionsAppendExecutionProvider_##name##v2, OrtStatus *, OrtSessionOptions *, const void *) \
  X(create, Create##name##ProviderOptions, OrtStatus *, void **) \
  X(update, Update##name##ProviderOptions, OrtStatus *, void *, const char *const *, const char *const *, \
    size_t) \
  X(release, Release##name##ProviderOptions, void, void *)
#define XPU_ORT_CALLS_21(X) \
  X(2, GetErrorMessage, const char *, const OrtStatus *) \
  X(4, CreateEnvWithCustomLogger, OrtStatus *, XpuOrtLogger *, void *, unsigned, const char *, OrtEnv **) \
  X(6, DisableTelemetryEvents, OrtStatus *, const OrtEnv *) \
  X(8, CreateSessionFromArray, OrtStatus *, const OrtEnv *, const void *, size_t, \
    const OrtSessionOptions *, OrtSession **) \
  X(9, Run, OrtStatus *, OrtSession *, const OrtRunOptions *, const char *const *, \
    const OrtValue *const *, size_t, const char *const *, size_t, OrtValue **) \
  X(10, CreateSessionOptions, OrtStatus *, OrtSessionOptions **) \
  X(22, SetSessionLogSeverityLevel, OrtStatus *, OrtSessionOptions *, int) \
  X(24, SetIntraOpNumThreads, OrtStatus *, OrtSessionOptions *, int) \
  X(34, SessionGetOutputTypeInfo, OrtStatus *, const OrtSession *, size_t, OrtTypeInfo **) \
  X(39, CreateRunOptions, OrtStatus *, OrtRunOptions **) \
  X(41, RunOptionsSetRunLogSeverityLevel, OrtStatus *, OrtRunOptions *, int) \
  X(46, RunOptionsSetTerminate, OrtStatus *, OrtRunOptions *) \
  X(49, CreateTensorWithDataAsOrtValue, OrtStatus *, const OrtMemoryInfo *, void *, size_t, \
    const int64_t *, size_t, unsigned, OrtValue **) \
  X(50, IsTensor, OrtStatus *, const OrtValue *, int *) \
  X(51, GetTensorMutableData, OrtStatus *, OrtValue *, void **) \
  X(55, CastTypeInfoToTensorInfo, OrtStatus *, const OrtTypeInfo *, const OrtTensorTypeAndShapeInfo **) \
  X(60, GetTensorElementType, OrtStatus *, const OrtTensorTypeAndShapeInfo *, unsigned *) \
  X(61, GetDimensionsCount, OrtStatus *, const OrtTensorTypeAndShapeInfo *, size_t *) \
  X(62, GetDimensions, OrtStatus *, const OrtTensorTypeAndShapeInfo *, int64_t *, size_t) \
  X(65, GetTensorTypeAndShape, OrtStatus *, const OrtValue *, OrtTensorTypeAndShapeInfo **) \
  X(69, CreateCpuMemoryInfo, OrtStatus *, int, int, OrtMemoryInfo **) \
  X(93, ReleaseStatus, void, OrtStatus *) \
  X(95, ReleaseSession, void, OrtSession *) \
  X(96, ReleaseValue, void, OrtValue *) \
  X(97, ReleaseRunOptions, void, OrtRunOptions *) \
  X(98, ReleaseTypeInfo, void, OrtTypeInfo *) \
  X(99, ReleaseTensorTypeAndShapeInfo, void, OrtTensorTypeAndShapeInfo *) \
  X(100, ReleaseSessionOptions, void, OrtSessionOptions *) \
  X(125, GetAvailableProviders, OrtStatus *, char ***, int *) \
  X(126, ReleaseAvailableProviders, OrtStatus *, char **, int) \
  X(130, AddSessionConfigEntry, OrtStatus *, OrtSessionOptions *, const char *, const char *) \
  XPU_ORT_OWN_OPTIONS(X, TensorRT, _V2, 170, 171, 172, 174) \
  XPU_ORT_OWN_OPTIONS(X, CUDA, _V2, 204, 205, 206, 208) \
  XPU_ORT_OWN_OPTIONS(X, Dnnl, , 239, 240, 241, 243) \
  X(216, SessionOptionsAppendExecutionProvider, OrtStatus *, OrtSessionOptions *, const char *, \
    const char *const *, const char *const *, size_t) \
  X(266, SetUserLoggingFunction, OrtStatus *, OrtSessionOptions *, XpuOrtLogger *, void *) \
  X(275, SessionOptionsAppendExecutionProvider_OpenVINO_V2, OrtStatus *, OrtSessionOptions *, \
    const char *const *, const char *const *, size_t) \
  X(276, SessionOptionsAppendExecutionProvider_VitisAI, OrtStatus *, OrtSessionOptions *, \
    const char *const *, const char *const *, size_t)
#define XPU_ORT_CALLS_22(X) \
  X(293, SessionOptionsSetLoadCancellationFlag, OrtStatus *, OrtSessionOptions *, bool) \
  X(301, RegisterExecutionProviderLibrary, OrtStatus *, OrtEnv *, const char *, const char *) \
  X(303, GetEpDevices, OrtStatus *, const OrtEnv *, const OrtEpDevice *const **, size_t *) \
  X(304, SessionOptionsAppendExecutionProvider_V2, OrtStatus *, OrtSessionOptions *, OrtEnv *, \
    const OrtEpDevice *const *, size_t, const char *const *, const char *const *, size_t) \
  X(307, HardwareDevice_Type, unsigned, const OrtHardwareDevice *) \
  X(312, EpDevice_EpName, const char *, const OrtEpDevice *) \
  X(316, EpDevice_Device, const OrtHardwareDevice *, const OrtEpDevice *)
#define XPU_ORT_CALLS_24(X) \
  X(407, Session_GetEpGraphAssignmentInfo, OrtStatus *, const OrtSession *, \
    const OrtEpAssignedSubgraph *const **, size_t *) \
  X(408, EpAssignedSubgraph_GetEpName, OrtStatus *, const OrtEpAssignedSubgraph *, const char **) \
  X(409, EpAssignedSubgraph_GetNodes, OrtStatus *, const OrtEpAssignedSubgraph *, \
    const OrtEpAssignedNode *const **, size_t *)
// clang-format on
