/* Each call in ort/calls.h is at its place in the real header's table, for the calls that the header has. */
#include <onnxruntime_c_api.h>

#include "ort/calls.h"

#define CHECK_PLACE(place, name, ...)                                                                        \
  _Static_assert(offsetof(OrtApi, name) == (place) * sizeof(void *), #name " is at another place");

XPU_ORT_CALLS_21(CHECK_PLACE)
#if ORT_API_VERSION >= 22
XPU_ORT_CALLS_22(CHECK_PLACE)
_Static_assert(+OrtHardwareDeviceType_NPU == XPU_ORT_HARDWARE_NPU, "another type of hardware");
#endif
#if ORT_API_VERSION >= 24
XPU_ORT_CALLS_24(CHECK_PLACE)
#endif

_Static_assert(+ORT_LOGGING_LEVEL_VERBOSE == XPU_ORT_LOG_VERBOSE &&
                   +ORT_LOGGING_LEVEL_WARNING == XPU_ORT_LOG_WARNING &&
                   +ORT_LOGGING_LEVEL_ERROR == XPU_ORT_LOG_ERROR,
               "other levels of logging");
_Static_assert(+OrtDeviceAllocator == XPU_ORT_DEVICE_ALLOCATOR &&
                   +OrtMemTypeDefault == XPU_ORT_DEFAULT_MEMORY,
               "other kinds of memory");
