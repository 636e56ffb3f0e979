/* One network on device=cpu, beside the same library called alone: bench-cpu-network MODEL [ROUNDS]
 *
 * The three take turns, one run each, so that other work on the machine slows them alike. The model has one
 * float input of a fixed shape. */
#include "model/network.h"
#include "model/workspace.h"

#include <onnxruntime_c_api.h>
#include <unistd.h>

enum { OURS, ALONE, ALONE_UNSPINNING, N_RIVALS };
enum { MOST_ROUNDS = 1000, WARM_UPS = 3 };

static const OrtApi *ort;

static void check(OrtStatus *status)
{
  if (status)
    g_error("%s", ort->GetErrorMessage(status));
}

static double now_ms(clockid_t clock)
{
  struct timespec time;
  (void)clock_gettime(clock, &time);
  return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static int ascending(const void *a, const void *b)
{
  double x = *(const double *)a, y = *(const double *)b;
  return (x > y) - (x < y);
}

static OrtSession *open_alone(const char *path, gboolean spins)
{
  OrtEnv *env;
  OrtSessionOptions *options;
  OrtSession *session;
  check(ort->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "alone", &env));
  check(ort->CreateSessionOptions(&options));
  check(ort->AddSessionConfigEntry(options, "session.intra_op.allow_spinning", spins ? "1" : "0"));
  /* Or else its threads would spin into the next one's turn. */
  check(ort->AddSessionConfigEntry(options, "session.force_spinning_stop", "1"));
  check(ort->SetIntraOpNumThreads(
      options, g_get_num_processors() < sysconf(_SC_NPROCESSORS_ONLN) ? (int)g_get_num_processors() : 0));
  check(ort->CreateSession(env, path, options, &session));
  return session;
}

static void run_alone(OrtSession *session, const XpuWorkspace *workspace)
{
  const XpuModel *model = workspace->model;
  const XpuShape *shape = &model->inputs[0].layout.shape;
  g_autofree const char **names = g_new(const char *, model->n_outputs);
  g_autofree OrtValue **outputs = g_new0(OrtValue *, model->n_outputs);
  OrtMemoryInfo *host;
  OrtValue *input;
  for (guint i = 0; i < model->n_outputs; i++)
    names[i] = model->outputs[i].name;
  check(ort->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &host));
  check(ort->CreateTensorWithDataAsOrtValue(host, workspace->buffer->data,
                                            xpu_port_dense_bytes(model->inputs), shape->dims, shape->rank,
                                            ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &input));
  check(ort->Run(session, NULL, (const char **)&model->inputs[0].name, (const OrtValue **)&input, 1, names,
                 model->n_outputs, outputs));
  for (guint i = 0; i < model->n_outputs; i++)
    ort->ReleaseValue(outputs[i]);
  ort->ReleaseValue(input);
  ort->ReleaseMemoryInfo(host);
}

static XpuWorkspace *open_ours(const char *path, GError **error)
{
  g_autoptr(XpuProvider) cpu = xpu_provider_new("cpu", NULL, NULL, error);
  g_autoptr(XpuDevice) device = cpu ? xpu_device_open("cpu", error) : NULL;
  g_autoptr(XpuNetwork) network = device ? xpu_network_open_for(path, cpu, error) : NULL;
  g_autoptr(XpuModel) model = network && xpu_network_specialise_as_declared(network, 0, NULL, error)
                                  ? xpu_network_compile(network, device, XPU_PRECISION_AUTO, error)
                                  : NULL;
  g_autoptr(XpuWorkspace) workspace = model ? xpu_workspace_new(model, error) : NULL;
  return workspace && xpu_workspace_write_noise(workspace, error) ? g_steal_pointer(&workspace) : NULL;
}

int main(int argc, char **argv)
{
  static const char *const NAMES[] = {"device=cpu", "ONNX Runtime", "ONNX Runtime, not spinning"};
  static double wall[N_RIVALS][MOST_ROUNDS], cpu[N_RIVALS][MOST_ROUNDS];
  g_autoptr(GError) error = NULL;
  int rounds = argc > 2 ? (int)CLAMP(strtol(argv[2], NULL, 10), 1, MOST_ROUNDS) : 100;
  g_autoptr(XpuWorkspace) workspace = argc > 1 ? open_ours(argv[1], &error) : NULL;
  if (!workspace) {
    g_printerr("%s\n", error ? error->message : "Usage: bench-cpu-network MODEL [ROUNDS]");
    return 1;
  }
  ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
  OrtSession *sessions[] = {
      [ALONE] = open_alone(argv[1], TRUE), [ALONE_UNSPINNING] = open_alone(argv[1], FALSE)};
  g_autoptr(XpuGraph) graph = xpu_graph_new(workspace->model->device);
  xpu_graph_add_model(graph, workspace->model, workspace->views, FALSE);
  for (int round = -WARM_UPS; round < rounds; round++)
    for (int turn = 0; turn < N_RIVALS; turn++) {
      int rival = (turn + MAX(round, 0)) % N_RIVALS;
      double began = now_ms(CLOCK_MONOTONIC), spent = now_ms(CLOCK_PROCESS_CPUTIME_ID);
      if (rival != OURS)
        run_alone(sessions[rival], workspace);
      else if (!xpu_graph_run(graph, &error))
        g_error("%s", error->message);
      wall[rival][MAX(round, 0)] = now_ms(CLOCK_MONOTONIC) - began;
      cpu[rival][MAX(round, 0)] = now_ms(CLOCK_PROCESS_CPUTIME_ID) - spent;
    }
  for (int rival = 0; rival < N_RIVALS; rival++) {
    qsort(wall[rival], rounds, sizeof **wall, ascending);
    qsort(cpu[rival], rounds, sizeof **cpu, ascending);
    g_print("%-27s median %6.2f ms, fastest %6.2f ms, CPU time %6.2f ms\n", NAMES[rival],
            wall[rival][rounds / 2], wall[rival][0], cpu[rival][rounds / 2]);
  }
  return 0;
}
