#include "xrt/module.h"
#include "xrt/xclbin.hpp"

#include <xrt/experimental/xrt_elf.h>
#include <xrt/experimental/xrt_ext.h>
#include <xrt/experimental/xrt_kernel.h>
#include <xrt/experimental/xrt_module.h>
#include <xrt/experimental/xrt_version.h>
#include <xrt/experimental/xrt_xclbin.h>

#include <cstdio>
#include <map>
#include <system_error>
#include <thread>

struct XpuXrtDevice {
  xrt::device device;
};

struct XpuXrtMemory {
  xrt::device device;
  xrt::bo bo;
};

struct XpuXrtContext {
  xrt::device device;
  xrt::elf elf; /* or else it has an xclbin */
  xrt::hw_context context;
  std::map<std::string, size_t> kernels; /* with the buffers that each takes, or 0 if it takes no opcode */
};

struct XpuXrtProgram {
  XpuXrtContext context;
  xrt::elf elf;
  xrt::module module;
  xrt::bo instructions; /* unless they are in an ELF */
  xrt::kernel kernel;
};

/* A run keeps neither its buffers nor its instructions alive. */
struct XpuXrtJob {
  std::vector<XpuXrtProgram> programs;
  std::vector<xrt::bo> buffers;
  std::vector<xrt::run> runs;
  xrt::runlist list; /* when there are several runs */
  bool has_thrown = false;
};

namespace
{

/* An xclbin's kernel takes an opcode, the instructions and their length before its buffers. */
constexpr int FIRST_BUFFER = 3;
constexpr uint64_t OPCODE_TRANSACTION = 3;

template <typename Result, typename Work>
Result attempt(XpuXrtFault *fault, Result failure, Work work) noexcept
{
  const auto note = [fault](int number, const char *text) {
    fault->number = std::abs(number);
    (void)std::snprintf(fault->text, sizeof fault->text, "%s", text);
  };
  try {
    return work();
  } catch (const std::system_error &error) {
    note(error.code().value(), error.what());
  } catch (const std::exception &error) {
    note(0, error.what());
  } catch (...) {
    note(0, "XRT gave no reason");
  }
  return failure;
}

template <typename Object, typename Fill> Object *make(XpuXrtFault *fault, Fill fill) noexcept
{
  return attempt<Object *>(fault, nullptr, [&] {
    auto object = std::make_unique<Object>();
    fill(*object);
    return object.release();
  });
}

template <typename Object> void destroy(Object *object) noexcept
{
  delete object;
}

void get_xrt_version(unsigned version[3]) noexcept
{
  version[0] = xrtVersionMajor();
  version[1] = xrtVersionMinor();
  version[2] = xrtVersionPatch();
}

XpuXrtDevice *device_open(const char *pci_address, XpuXrtFault *fault) noexcept
{
  return make<XpuXrtDevice>(fault,
                            [&](XpuXrtDevice &self) { self.device = xrt::device(std::string(pci_address)); });
}

XpuXrtMemory *memory_new(XpuXrtDevice *device, size_t size, int fd, void **data, XpuXrtFault *fault) noexcept
{
  return make<XpuXrtMemory>(fault, [&](XpuXrtMemory &self) {
    self.device = device->device;
    self.bo = fd < 0 ? xrt::bo(self.device, size, xrt::bo::flags::host_only, 0) : xrt::bo(self.device, fd);
    *data = self.bo.map();
  });
}

int memory_export(XpuXrtMemory *memory, XpuXrtFault *fault) noexcept
{
  return attempt(fault, -1, [&] { return memory->bo.export_buffer(); });
}

bool memory_sync(XpuXrtMemory *memory, bool to_device, XpuXrtFault *fault) noexcept
{
  return attempt(fault, false, [&] {
    memory->bo.sync(to_device ? XCL_BO_SYNC_BO_TO_DEVICE : XCL_BO_SYNC_BO_FROM_DEVICE);
    return true;
  });
}

/* The firmware refuses when its contexts have run out, and the driver makes EINVAL of every refusal. */
template <typename Image> xrt::hw_context open_context(const xrt::device &device, const Image &image)
{
  try {
    return xrt::hw_context(device, image);
  } catch (const std::system_error &error) {
    if (std::abs(error.code().value()) != EINVAL)
      throw;
    throw std::system_error(ENOSPC, std::generic_category(), error.what());
  }
}

void load_xclbin(XpuXrtContext &self, const XpuXrtFile &image)
{
  xpu_xclbin_check(image);
  const auto *bytes = static_cast<const char *>(image.data);
  const xrt::xclbin xclbin(std::vector<char>(bytes, bytes + image.size));
  for (const auto &kernel : xclbin.get_kernels()) {
    const bool has_opcode = kernel.get_num_args() > FIRST_BUFFER && kernel.get_arg(0).get_name() == "opcode";
    self.kernels[kernel.get_name()] = has_opcode ? kernel.get_num_args() - FIRST_BUFFER : 0;
  }
  self.context = open_context(self.device, self.device.register_xclbin(xclbin));
}

void load_full_elf(XpuXrtContext &self, const XpuXrtFile &image)
{
  self.elf = xrt::elf(image.data, image.size);
  if (!self.elf.is_full_elf())
    throw std::runtime_error("it holds only instructions. Name the xclbin too.");
  for (const auto &kernel : self.elf.get_kernels())
    for (const auto &instance : kernel.get_instances())
      self.kernels[kernel.get_name() + ":" + instance.get_name()] = kernel.get_num_args();
  self.context = open_context(self.device, self.elf);
}

std::string choose_kernel(const XpuXrtContext &context, const char *wanted, unsigned n_arguments)
{
  const auto &kernels = context.kernels;
  const std::string name = wanted ? wanted : "MLIR_AIE";
  const auto chosen = kernels.size() == 1 && !wanted ? kernels.begin() : kernels.find(name);
  if (chosen == kernels.end()) {
    std::string names;
    for (const auto &kernel : kernels)
      names += (names.empty() ? "" : ", ") + kernel.first;
    throw std::runtime_error("it has no kernel \"" + name + "\". Set kernel to one of " + names + ".");
  }
  if (!chosen->second && !context.elf)
    throw std::runtime_error("its kernel takes no opcode, as in 2024. Build it with a current mlir-aie.");
  if (n_arguments > chosen->second) /* XRT would write past its packet. */
    throw std::runtime_error("it takes " + std::to_string(chosen->second) + " buffers, not " +
                             std::to_string(n_arguments));
  return chosen->first;
}

XpuXrtContext *context_new(XpuXrtDevice *device, const XpuXrtFile *image, XpuXrtFault *fault) noexcept
{
  return make<XpuXrtContext>(fault, [&](XpuXrtContext &self) {
    self.device = device->device;
    (image->is_elf ? load_full_elf : load_xclbin)(self, *image);
  });
}

XpuXrtProgram *program_new(XpuXrtContext *context, const char *kernel, const XpuXrtFile *instructions,
                           unsigned n_arguments, XpuXrtFault *fault) noexcept
{
  return make<XpuXrtProgram>(fault, [&](XpuXrtProgram &self) {
    const std::string name = choose_kernel(*context, kernel, n_arguments);
    self.context = *context;
    if (context->elf) {
      self.kernel = xrt::ext::kernel(context->context, name);
    } else if (instructions->is_elf) {
      self.elf = xrt::elf(instructions->data, instructions->size);
      if (self.elf.is_full_elf())
        throw std::runtime_error("a full ELF needs no xclbin. Name it alone.");
      self.module = xrt::module(self.elf);
      self.kernel = xrt::ext::kernel(context->context, self.module, name);
    } else {
      self.kernel = xrt::kernel(context->context, name);
      self.instructions =
          xrt::bo(context->device, instructions->size, xrt::bo::flags::cacheable, self.kernel.group_id(1));
      self.instructions.write(instructions->data, instructions->size, 0);
      self.instructions.sync(XCL_BO_SYNC_BO_TO_DEVICE);
    }
  });
}

void add_run(XpuXrtJob &job, const XpuXrtCall &call)
{
  const XpuXrtProgram &program = job.programs.emplace_back(*call.program);
  xrt::run &run = job.runs.emplace_back(program.kernel);
  int index = 0;
  if (program.instructions) {
    run.set_arg(index++, OPCODE_TRANSACTION);
    run.set_arg(index++, program.instructions);
    run.set_arg(index++, static_cast<uint32_t>(program.instructions.size() / 4));
  } else if (program.module) {
    run.set_arg(index++, OPCODE_TRANSACTION);
    run.set_arg(index++, uint64_t{0});
    run.set_arg(index++, uint32_t{0});
  }
  for (unsigned i = 0; i < call.n_arguments; i++) {
    const auto &argument = call.arguments[i];
    job.buffers.push_back(argument.memory->bo);
    if (argument.offset)
      job.buffers.emplace_back(argument.memory->bo, argument.size, argument.offset);
    run.set_arg(index++, job.buffers.back());
  }
}

XpuXrtJob *job_new(const XpuXrtCall *calls, unsigned count, XpuXrtFault *fault) noexcept
{
  return make<XpuXrtJob>(fault, [&](XpuXrtJob &self) {
    for (unsigned i = 0; i < count; i++)
      add_run(self, calls[i]);
    if (count == 1)
      return;
    self.list = xrt::runlist(calls->program->context.context);
    for (const auto &run : self.runs)
      self.list.add(run);
  });
}

bool job_start(XpuXrtJob *job, XpuXrtFault *fault) noexcept
{
  return attempt(fault, false, [&] {
    job->list ? job->list.execute() : job->runs.front().start();
    return true;
  });
}

bool has_failed(ert_cmd_state state)
{
  return state > ERT_CMD_STATE_COMPLETED && state != ERT_CMD_STATE_SUBMITTED;
}

/* XRT's waits throw when they time out or are interrupted, and the job runs on. */
ert_cmd_state wait_for_run(const xrt::run &run, std::chrono::milliseconds timeout)
{
  XpuXrtFault ignored;
  attempt(&ignored, ERT_CMD_STATE_NEW, [&] { return run.wait(timeout); });
  return run.state();
}

/* A list is polled. When its wait times out, XRT 2.25 takes it for ended while it runs on, and later calls it
 * completed however it ends. It does that after any exception too. */
ert_cmd_state wait_for_list(XpuXrtJob &job, std::chrono::milliseconds timeout)
{
  using namespace std::chrono;
  const auto start = steady_clock::now();
  for (;;) {
    XpuXrtFault fault = {EINTR, ""};
    const ert_cmd_state state = attempt(&fault, ERT_CMD_STATE_RUNNING, [&] { return job.list.state(); });
    const nanoseconds waited = steady_clock::now() - start;
    job.has_thrown |= fault.number != EINTR;
    if (state == ERT_CMD_STATE_COMPLETED || has_failed(state) || waited > timeout)
      return state == ERT_CMD_STATE_COMPLETED && job.has_thrown ? ERT_CMD_STATE_ERROR : state;
    std::this_thread::sleep_for(std::max<nanoseconds>(waited / 32, 20us));
  }
}

XpuXrtState job_wait(XpuXrtJob *job, unsigned milliseconds) noexcept
{
  const std::chrono::milliseconds timeout(milliseconds);
  XpuXrtFault ignored;
  const ert_cmd_state state = attempt(&ignored, ERT_CMD_STATE_RUNNING, [&] {
    return job->list ? wait_for_list(*job, timeout) : wait_for_run(job->runs.front(), timeout);
  });
  if (has_failed(state))
    return state == ERT_CMD_STATE_TIMEOUT ? XPU_XRT_TIMED_OUT : XPU_XRT_FAILED;
  return state == ERT_CMD_STATE_COMPLETED ? XPU_XRT_COMPLETED : XPU_XRT_RUNNING;
}

} // namespace

const XpuXrt XPU_XRT = {
    XPU_VERSION, get_xrt_version, device_open, destroy, memory_new, destroy, memory_export, memory_sync,
    context_new, destroy,         program_new, destroy, job_new,    destroy, job_start,     job_wait,
};
