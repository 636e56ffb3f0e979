/* Making a job allocates on the device, so one that completed is kept for the next time that the same calls
 * come. It goes when any of its programs or memory does. */
#include "base/clock.h"
#include "base/lock.h"
#include "npu/private.h"

#include <errno.h>

enum { MAX_IDLE_JOBS = 64, SLICE_MS = 100 };

/* A current driver ends a hung run after 2 s, and one from before March 2026 after 60 s. */
enum { PATIENCE_SECONDS = 10 };

typedef struct {
  XpuXrtJob *handle;
  guint count;
  XpuNpuCall calls[XPU_NPU_MAX_CALLS];
} Job;

static void job_free(XpuNpu *npu, Job *job)
{
  npu->xrt->job_free(job->handle);
  g_free(job);
}

static gboolean uses(const Job *job, gconstpointer used)
{
  gboolean found = FALSE;
  for (guint i = 0; i < job->count; i++)
    for (guint j = 0; j < XPU_NPU_MAX_ARGUMENTS; j++)
      found |= job->calls[i].program == used || job->calls[i].memories[j] == used;
  return found;
}

void xpu_npu_forget_jobs(XpuNpu *npu, gconstpointer used)
{
  for (GList *link = npu->idle_jobs.head, *next; link; link = next) {
    next = link->next;
    if (uses(link->data, used)) {
      job_free(npu, link->data);
      g_queue_delete_link(&npu->idle_jobs, link);
    }
  }
}

static Job *job_new(XpuNpu *npu, const XpuNpuCall *calls, guint count, GError **error)
{
  XpuXrtCall native[XPU_NPU_MAX_CALLS] = {0};
  XpuXrtFault fault;
  for (guint i = 0; i < count; i++) {
    XpuNpuProgram *program = calls[i].program;
    if (!xpu_npu_program_load(program, error))
      return NULL;
    native[i].program = program->handle;
    native[i].n_arguments = program->contract.count;
    for (guint j = 0; j < program->contract.count; j++) {
      native[i].arguments[j].memory = calls[i].memories[j]->handle;
      native[i].arguments[j].offset = calls[i].offsets[j];
      native[i].arguments[j].size = program->contract.arguments[j].size;
    }
  }
  Job job = {npu->xrt->job_new(native, count, &fault), count};
  memcpy(job.calls, calls, count * sizeof *calls);
  if (!job.handle)
    xpu_npu_fail(&fault, "prepare it", error);
  return job.handle ? g_memdup2(&job, sizeof job) : NULL;
}

static Job *take_job(XpuNpu *npu, const XpuNpuCall *calls, guint count, GError **error)
{
  XPU_LOCKED(&npu->lock);
  for (GList *link = npu->idle_jobs.head; link; link = link->next) {
    Job *job = link->data;
    if (job->count == count && !memcmp(job->calls, calls, count * sizeof *calls)) {
      g_queue_delete_link(&npu->idle_jobs, link);
      return job;
    }
  }
  return job_new(npu, calls, count, error);
}

static void retire(XpuNpu *npu, Job *job, XpuNpuOutcome outcome)
{
  XPU_LOCKED(&npu->lock);
  XpuNpuContext *context = job->calls->program->context;
  if (outcome == XPU_NPU_ABANDONED)
    xpu_npu_abandon_job(npu->xrt, g_steal_pointer(&job->handle));
  if (outcome == XPU_NPU_DONE)
    g_queue_push_head(&npu->idle_jobs, job);
  else
    job_free(npu, job);
  if (npu->idle_jobs.length > MAX_IDLE_JOBS)
    job_free(npu, g_queue_pop_tail(&npu->idle_jobs));
  /* The tiles may hold half a frame, which would come out in the next run. */
  if (outcome == XPU_NPU_FAILED || outcome == XPU_NPU_ABANDONED)
    xpu_npu_context_unload(context);
}

static XpuNpuOutcome run_job(XpuNpu *npu, Job *job, GError **error)
{
  XpuXrtFault fault;
  XpuXrtState state = XPU_XRT_RUNNING;
  if (!npu->xrt->job_start(job->handle, &fault)) {
    xpu_npu_fail(&fault, "start it", error);
    return fault.number == EFAULT ? XPU_NPU_UNREACHABLE : XPU_NPU_FAILED;
  }
  gint64 deadline = xpu_now() + PATIENCE_SECONDS * XPU_SECOND;
  for (gboolean is_late = FALSE; state == XPU_XRT_RUNNING && !is_late;) {
    is_late = xpu_now() > deadline; /* One more look, in case it was this process that stood still. */
    state = npu->xrt->job_wait(job->handle, SLICE_MS);
  }
  switch (state) {
  case XPU_XRT_COMPLETED: return XPU_NPU_DONE;
  case XPU_XRT_RUNNING:
    xpu_fail(error, XPU_ERROR_DEVICE,
             "it has not ended after %d s on " XPU_NPU_NAME
             ", and the driver has not stopped it. Its memory will not be used again.",
             PATIENCE_SECONDS);
    return XPU_NPU_ABANDONED;
  case XPU_XRT_TIMED_OUT:
    xpu_fail(error, XPU_ERROR_DEVICE,
             "it hung on " XPU_NPU_NAME
             ", and the driver stopped it. Are the instructions from the same build?");
    return XPU_NPU_FAILED;
  default:
    xpu_fail(error, XPU_ERROR_DEVICE, "it failed on " XPU_NPU_NAME ". See `dmesg | grep amdxdna`.");
    return XPU_NPU_FAILED;
  }
}

XpuNpuOutcome xpu_npu_run(const XpuNpuCall *calls, guint count, GError **error)
{
  g_assert(count && count <= XPU_NPU_MAX_CALLS);
  XpuNpu *npu = calls->program->npu;
  /* A run that was queued behind one that fails would find the tiles as that left them. */
  g_autoptr(GMutexLocker) turn = g_mutex_locker_new(&calls->program->context->turn);
  Job *job = take_job(npu, calls, count, error);
  XpuNpuOutcome outcome = job ? run_job(npu, job, error) : XPU_NPU_FAILED;
  if (job)
    retire(npu, job, outcome);
  if (outcome != XPU_NPU_DONE)
    g_prefix_error(error, "%s: ", calls->program->name);
  return outcome;
}
