/* The driver: buffers, contexts and their jobs. As on the real device, a buffer's address is that of the
 * process's first mapping of it. */
#include "private.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/udmabuf.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <drm/amdxdna_accel.h>

enum { MAX_BUFFERS = 1024, MAX_CONTEXTS = 16, MAX_JOBS = 4, MAX_JOB_BUFFERS = 256, PAGE = 4096 };
enum { HEAP_ADDRESS = 0x4000000, HEAP_ALIGNMENT = 0x8000, OPCODE_CHAIN = 19 };

typedef struct {
  uint32_t type; /* 0 while the handle is free */
  int fd;
  bool is_foreign;
  int n_jobs;
  size_t size;
  uint8_t *memory, *device_copy;
  uint64_t address, heap_address;
} Buffer;

typedef struct {
  uint32_t n_buffers, buffers[MAX_JOB_BUFFERS]; /* the packet first */
} Job;

typedef struct {
  bool is_used, is_stopping;
  uint64_t n_submitted, n_ended;
  Job jobs[MAX_JOBS];
  pthread_t thread;
  char tiles[TILES_NAME_BYTES];
} Context;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static Buffer buffers[MAX_BUFFERS], *heap;
static Context contexts[MAX_CONTEXTS + 1];

/* For what would corrupt memory on the real device. */
static void forbid(bool happened, const char *what)
{
  if (happened) {
    (void)fprintf(stderr, "xdnasim: %s\n", what);
    abort();
  }
}

bool sim_is_device(int fd)
{
  const char *root = fd >= 0 ? getenv("XDNASIM_ROOT") : NULL;
  char path[PATH_MAX];
  struct stat node, file;
  return root && fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && !file.st_size &&
         snprintf(path, sizeof path, "%s/dev/accel/accel0", root) > 0 && stat(path, &node) == 0 &&
         node.st_dev == file.st_dev && node.st_ino == file.st_ino;
}

static Buffer *find_buffer(uint64_t handle)
{
  return handle < MAX_BUFFERS && buffers[handle].type ? &buffers[handle] : NULL;
}

static Context *find_context(uint32_t handle)
{
  return handle <= MAX_CONTEXTS && contexts[handle].is_used ? &contexts[handle] : NULL;
}

static uint8_t *device_view(const Buffer *buffer)
{
  return buffer->device_copy ? buffer->device_copy : buffer->memory;
}

uint8_t *sim_resolve(uint64_t address, size_t size, bool in_heap)
{
  for (const Buffer *buffer = buffers; buffer < buffers + MAX_BUFFERS; buffer++) {
    uint64_t start = in_heap ? buffer->heap_address : buffer->address;
    if (buffer->type == (in_heap ? AMDXDNA_BO_DEV : AMDXDNA_BO_SHARE) && start && address >= start &&
        address - start + size <= buffer->size)
      return device_view(buffer) + (address - start);
  }
  return NULL;
}

uint32_t *sim_packet(uint32_t handle)
{
  return find_buffer(handle) ? (uint32_t *)buffers[handle].memory : NULL;
}

void *sim_map(void *address, size_t size, int protection, int flags, uint64_t offset)
{
  struct rlimit limit;
  if (xdnasim.memlock && (flags & MAP_LOCKED) && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 &&
      size > limit.rlim_cur) {
    errno = EAGAIN;
    return MAP_FAILED;
  }
  pthread_mutex_lock(&lock);
  Buffer *buffer = &buffers[(offset >> 32) % MAX_BUFFERS];
  void *mapped = mmap(address, size, protection, flags & ~MAP_LOCKED, buffer->fd, 0);
  if (mapped != MAP_FAILED && !buffer->address)
    buffer->address = (uintptr_t)mapped;
  pthread_mutex_unlock(&lock);
  return mapped;
}

/* Takes @fd, or with -1 lies at @heap_address. */
static int add_buffer(uint32_t type, size_t size, int fd, uint64_t heap_address, uint32_t *handle)
{
  for (*handle = 1; buffers[*handle].type; ++*handle)
    forbid(*handle + 1 == MAX_BUFFERS, "buffers are leaking");
  uint8_t *memory = fd < 0 ? heap->memory + (heap_address - HEAP_ADDRESS)
                           : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  forbid(memory == MAP_FAILED, "a buffer cannot be mapped");
  Buffer *buffer = &buffers[*handle];
  *buffer = (Buffer){type, fd, .size = size, .memory = memory, .heap_address = heap_address};
  if (xdnasim.strict && (type == AMDXDNA_BO_SHARE || type == AMDXDNA_BO_DEV))
    buffer->device_copy = memset(malloc(size), 0xa5, size);
  heap = type == AMDXDNA_BO_DEV_HEAP ? buffer : heap;
  xdnasim.buffers_made++;
  xdnasim.buffers += type == AMDXDNA_BO_SHARE;
  return 0;
}

static uint64_t find_room_in_heap(size_t size)
{
  uint64_t at = HEAP_ADDRESS;
  for (int i = 0; i < MAX_BUFFERS; i++) {
    uint64_t start = buffers[i].heap_address, end = start + buffers[i].size;
    if (buffers[i].type == AMDXDNA_BO_DEV && at < end && start < at + size) {
      at = (end + HEAP_ALIGNMENT - 1) / HEAP_ALIGNMENT * HEAP_ALIGNMENT;
      i = -1;
    }
  }
  return at;
}

/* Takes @memfd, and returns it as it is where there is no udmabuf. */
static int make_dma_buf(int memfd, size_t size)
{
  int device = open("/dev/udmabuf", O_RDWR | O_CLOEXEC);
  if (device < 0)
    return memfd;
  fcntl(memfd, F_ADD_SEALS, F_SEAL_SHRINK);
  int fd = ioctl(device, UDMABUF_CREATE, &(struct udmabuf_create){memfd, UDMABUF_FLAGS_CLOEXEC, 0, size});
  forbid(fd < 0, "udmabuf refuses a buffer");
  close(device);
  close(memfd);
  return fd;
}

static int create_buffer(struct amdxdna_drm_create_bo *request)
{
  size_t size = (request->size + PAGE - 1) / PAGE * PAGE;
  if (request->vaddr || !size || (request->type == AMDXDNA_BO_DEV && !heap))
    return -EINVAL;
  if (request->type == AMDXDNA_BO_DEV) {
    uint64_t at = find_room_in_heap(size);
    return at + size > HEAP_ADDRESS + heap->size ? -ENOSPC
                                                 : add_buffer(request->type, size, -1, at, &request->handle);
  }
  int fd = memfd_create("xdnasim", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  forbid(ftruncate(fd, (off_t)size) != 0, "a buffer cannot be made");
  return add_buffer(request->type, size, request->type == AMDXDNA_BO_SHARE ? make_dma_buf(fd, size) : fd,
                    request->type == AMDXDNA_BO_DEV_HEAP ? HEAP_ADDRESS : 0, &request->handle);
}

static int describe_buffer(struct amdxdna_drm_get_bo_info *request)
{
  const Buffer *buffer = find_buffer(request->handle);
  if (!buffer)
    return -ENOENT;
  request->vaddr = buffer->address ? buffer->address : AMDXDNA_INVALID_ADDR;
  request->xdna_addr = buffer->heap_address ? buffer->heap_address : request->vaddr;
  request->map_offset =
      buffer->type == AMDXDNA_BO_DEV ? AMDXDNA_INVALID_ADDR : (uint64_t)request->handle << 32;
  return 0;
}

static int close_buffer(const struct drm_gem_close *request)
{
  Buffer *buffer = find_buffer(request->handle);
  if (!buffer)
    return -EINVAL;
  forbid(buffer->n_jobs, "a buffer was released while a job uses it");
  if (buffer->fd >= 0) {
    munmap(buffer->memory, buffer->size);
    close(buffer->fd);
  }
  free(buffer->device_copy);
  heap = heap == buffer ? NULL : heap;
  xdnasim.buffers -= buffer->type == AMDXDNA_BO_SHARE;
  *buffer = (Buffer){0};
  return 0;
}

static int sync_buffer(const struct amdxdna_drm_sync_bo *request)
{
  const Buffer *buffer = find_buffer(request->handle);
  if (!buffer || request->offset + request->size > buffer->size)
    return -EINVAL;
  uint8_t *sides[] = {buffer->device_copy, buffer->memory};
  if (buffer->device_copy)
    memcpy(sides[request->direction] + request->offset, sides[!request->direction] + request->offset,
           request->size);
  xdnasim.syncs++;
  return 0;
}

static int export_buffer(struct drm_prime_handle *request)
{
  const Buffer *buffer = find_buffer(request->handle);
  if (!buffer || buffer->fd < 0 || xdnasim.no_export)
    return -EOPNOTSUPP;
  request->fd = fcntl(buffer->fd, F_DUPFD_CLOEXEC, 0);
  return request->fd < 0 ? -errno : 0;
}

static int import_buffer(struct drm_prime_handle *request)
{
  off_t size = lseek(request->fd, 0, SEEK_END);
  if (xdnasim.no_import || size <= 0 || size % PAGE)
    return -EINVAL;
  add_buffer(AMDXDNA_BO_SHARE, size, fcntl(request->fd, F_DUPFD_CLOEXEC, 0), 0, &request->handle);
  buffers[request->handle].is_foreign = true;
  xdnasim.imports++;
  return 0;
}

static int answer_query(const struct amdxdna_drm_get_info *request)
{
  void *answer = (void *)(uintptr_t)request->buffer;
  if (request->param == DRM_AMDXDNA_QUERY_FIRMWARE_VERSION)
    *(struct amdxdna_drm_query_firmware_version *)answer = (struct amdxdna_drm_query_firmware_version){0};
  else if (request->param == DRM_AMDXDNA_QUERY_AIE_METADATA)
    *(struct amdxdna_drm_query_aie_metadata *)answer = (struct amdxdna_drm_query_aie_metadata){
        .cols = 8, .rows = 6, .version = {1, 1}, .core = {4, 2}, .mem = {1, 1}, .shim = {1, 0}};
  else
    return -EOPNOTSUPP;
  return 0;
}

static void run_job(Context *context, const Job *job)
{
  uint32_t *packet = sim_packet(job->buffers[0]);
  bool is_chain = (packet[0] >> 23 & 31) == OPCODE_CHAIN;
  SimFault fault = xdnasim.jobs++ == xdnasim.fault_at ? xdnasim.fault : SIM_FAULT_NONE;
  xdnasim.chains += is_chain;
  pthread_mutex_unlock(&lock);
  while (xdnasim.held || (fault == SIM_FAULT_STUCK && xdnasim.fault == SIM_FAULT_STUCK))
    usleep(2000);
  usleep(1000 * (fault == SIM_FAULT_HANG ? 300 : xdnasim.delay_ms));
  pthread_mutex_lock(&lock);
  int state = fault == SIM_FAULT_HANG    ? STATE_TIMEOUT
              : fault == SIM_FAULT_ERROR ? STATE_ERROR
                                         : sim_execute(context->tiles, packet);
  if (state != STATE_COMPLETED) { /* The driver overwrites the arguments, and the tiles are jammed. */
    const Buffer *failed = find_buffer(is_chain ? packet[7] : job->buffers[0]);
    memset(failed->memory + 4, 0xff, failed->size - 4);
    context->tiles[0] = 0;
  }
  for (uint32_t i = 0; i < job->n_buffers; i++)
    buffers[job->buffers[i]].n_jobs--;
  __atomic_store_n(packet, (packet[0] & ~15U) | state, __ATOMIC_RELEASE);
}

static void *work(void *data)
{
  Context *context = data;
  pthread_mutex_lock(&lock);
  while (!context->is_stopping || context->n_ended < context->n_submitted) {
    if (context->n_ended == context->n_submitted) {
      pthread_cond_wait(&changed, &lock);
      continue;
    }
    run_job(context, &context->jobs[context->n_ended % MAX_JOBS]);
    context->n_ended++;
    pthread_cond_broadcast(&changed);
  }
  pthread_mutex_unlock(&lock);
  return NULL;
}

static int create_context(struct amdxdna_drm_create_hwctx *request)
{
  uint32_t handle = 1;
  if (xdnasim.contexts + xdnasim.contexts_taken >= MAX_CONTEXTS)
    return -EINVAL; /* as for everything that the firmware refuses */
  while (contexts[handle].is_used)
    handle++;
  contexts[handle] = (Context){.is_used = true};
  pthread_create(&contexts[handle].thread, NULL, work, &contexts[handle]);
  request->handle = request->syncobj_handle = handle;
  xdnasim.contexts++;
  return 0;
}

static int configure_context(const struct amdxdna_drm_config_hwctx *request)
{
  const struct amdxdna_hwctx_param_config_cu *units = (void *)(uintptr_t)request->param_val;
  Context *context = find_context(request->handle);
  const Buffer *image =
      request->param_type == DRM_AMDXDNA_HWCTX_CONFIG_CU ? find_buffer(units->cu_configs[0].cu_bo) : NULL;
  if (!context || !image)
    return -EINVAL;
  sim_load_image(context->tiles, device_view(image));
  return 0;
}

static int destroy_context(const struct amdxdna_drm_destroy_hwctx *request)
{
  Context *context = find_context(request->handle);
  if (!context)
    return -EINVAL;
  context->is_stopping = true;
  pthread_cond_broadcast(&changed);
  pthread_mutex_unlock(&lock);
  pthread_join(context->thread, NULL);
  pthread_mutex_lock(&lock);
  context->is_used = false;
  xdnasim.contexts--;
  return 0;
}

static int submit(struct amdxdna_drm_exec_cmd *request)
{
  Context *context = find_context(request->hwctx);
  Job job = {request->arg_count + 1, {request->cmd_handles}};
  if (!context || job.n_buffers > MAX_JOB_BUFFERS)
    return -EINVAL;
  memcpy(job.buffers + 1, (void *)(uintptr_t)request->args, request->arg_count * sizeof *job.buffers);
  while (context->n_submitted - context->n_ended == MAX_JOBS)
    pthread_cond_wait(&changed, &lock);
  for (uint32_t i = 0; i < job.n_buffers; i++) {
    if (!find_buffer(job.buffers[i]))
      return -ENOENT;
    if (buffers[job.buffers[i]].is_foreign && xdnasim.no_foreign_jobs)
      return -EFAULT;
  }
  for (uint32_t i = 0; i < job.n_buffers; i++)
    buffers[job.buffers[i]].n_jobs++;
  context->jobs[context->n_submitted % MAX_JOBS] = job;
  request->seq = context->n_submitted++;
  pthread_cond_broadcast(&changed);
  return 0;
}

static int await(const struct drm_syncobj_timeline_wait *request)
{
  const Context *context = find_context(*(uint32_t *)(uintptr_t)request->handles);
  uint64_t point = *(uint64_t *)(uintptr_t)request->points;
  struct timespec deadline = {request->timeout_nsec / 1000000000, request->timeout_nsec % 1000000000};
  if (!context)
    return -ENOENT;
  while (context->n_ended <= point) {
    if (xdnasim.interrupted)
      return -EINTR;
    if (pthread_cond_clockwait(&changed, &lock, CLOCK_MONOTONIC, &deadline) == ETIMEDOUT)
      return -ETIME;
  }
  return 0;
}

static int dispatch(unsigned long request, void *argument)
{
  switch (request) {
  case DRM_IOCTL_AMDXDNA_CREATE_BO: return create_buffer(argument);
  case DRM_IOCTL_AMDXDNA_GET_BO_INFO: return describe_buffer(argument);
  case DRM_IOCTL_GEM_CLOSE: return close_buffer(argument);
  case DRM_IOCTL_AMDXDNA_SYNC_BO: return sync_buffer(argument);
  case DRM_IOCTL_PRIME_HANDLE_TO_FD: return export_buffer(argument);
  case DRM_IOCTL_PRIME_FD_TO_HANDLE: return import_buffer(argument);
  case DRM_IOCTL_AMDXDNA_GET_INFO: return answer_query(argument);
  case DRM_IOCTL_AMDXDNA_CREATE_HWCTX: return create_context(argument);
  case DRM_IOCTL_AMDXDNA_CONFIG_HWCTX: return configure_context(argument);
  case DRM_IOCTL_AMDXDNA_DESTROY_HWCTX: return destroy_context(argument);
  case DRM_IOCTL_AMDXDNA_EXEC_CMD: return submit(argument);
  case DRM_IOCTL_SYNCOBJ_TIMELINE_WAIT: return await(argument);
  case DRM_IOCTL_SYNCOBJ_DESTROY: return 0;
  default: return -EINVAL;
  }
}

int sim_ioctl(unsigned long request, void *argument)
{
  pthread_mutex_lock(&lock);
  int result = dispatch(request, argument);
  pthread_mutex_unlock(&lock);
  return result;
}
