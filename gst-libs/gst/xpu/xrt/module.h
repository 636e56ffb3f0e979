/* XRT behind C functions, in a module that is loaded at run time. No exception leaves it. It checks nothing
 * that XRT does not need checked, and locks nothing.
 *
 * Each object holds what it was made from, so they may be freed in any order. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(performance-enum-size): C cannot say
typedef struct XpuXrtDevice XpuXrtDevice;
typedef struct XpuXrtMemory XpuXrtMemory;
typedef struct XpuXrtContext XpuXrtContext;
typedef struct XpuXrtProgram XpuXrtProgram;
typedef struct XpuXrtJob XpuXrtJob;

/* Set by a function that returns NULL, false or -1. */
typedef struct {
  int number; /* an errno, or 0 */
  char text[256];
} XpuXrtFault;

typedef struct {
  const void *data;
  size_t size;
  bool is_elf;
} XpuXrtFile;

/* aiecc allows 16 buffers, and XRT sends 24 runs as one command. */
enum { XPU_NPU_MAX_ARGUMENTS = 16, XPU_NPU_MAX_CALLS = 24 };

typedef struct {
  const XpuXrtProgram *program;
  unsigned n_arguments;
  struct {
    const XpuXrtMemory *memory;
    size_t offset, size;
  } arguments[XPU_NPU_MAX_ARGUMENTS];
} XpuXrtCall;

typedef enum { XPU_XRT_RUNNING, XPU_XRT_COMPLETED, XPU_XRT_FAILED, XPU_XRT_TIMED_OUT } XpuXrtState;

typedef struct {
  const char *version; /* of gst-xpu, which must be the caller's */
  void (*get_xrt_version)(unsigned version[3]);

  XpuXrtDevice *(*device_open)(const char *pci_address, XpuXrtFault *fault);
  void (*device_close)(XpuXrtDevice *device);

  /* Borrows @fd to import it, or with -1 allocates @size bytes. */
  XpuXrtMemory *(*memory_new)(XpuXrtDevice *device, size_t size, int fd, void **data, XpuXrtFault *fault);
  void (*memory_free)(XpuXrtMemory *memory);
  /* The fd belongs to the memory. */
  int (*memory_export)(XpuXrtMemory *memory, XpuXrtFault *fault);
  bool (*memory_sync)(XpuXrtMemory *memory, bool to_device, XpuXrtFault *fault);

  /* @image is an xclbin or a full ELF. The fault is ENOSPC when the device refuses a context. */
  XpuXrtContext *(*context_new)(XpuXrtDevice *device, const XpuXrtFile *image, XpuXrtFault *fault);
  void (*context_free)(XpuXrtContext *context);
  /* With no @kernel, it takes the usual or the only one. A full ELF has no use for @instructions. */
  XpuXrtProgram *(*program_new)(XpuXrtContext *context, const char *kernel, const XpuXrtFile *instructions,
                                unsigned n_arguments, XpuXrtFault *fault);
  void (*program_free)(XpuXrtProgram *program);

  /* Of one context. A job that completed can be started again, and one that failed cannot. */
  XpuXrtJob *(*job_new)(const XpuXrtCall *calls, unsigned count, XpuXrtFault *fault);
  /* Not while it runs: XRT would abort the process. */
  void (*job_free)(XpuXrtJob *job);
  bool (*job_start)(XpuXrtJob *job, XpuXrtFault *fault);
  /* It may return sooner. */
  XpuXrtState (*job_wait)(XpuXrtJob *job, unsigned milliseconds);
} XpuXrt;

extern const XpuXrt XPU_XRT;
// NOLINTEND(performance-enum-size)

#ifdef __cplusplus
}
#endif
