/* The self-test of a provider: a small classifier in 8 bits, which every make of NPU should take. */
#include "selftest.h"

#include "base/error.h"
#include "model/network.h"
#include "model/trial.h"
#include "model/workspace.h"
#include "onnx/file.h"

#include <glib/gstdio.h>
#include <unistd.h>

enum { SIDE = 32, CHANNELS = 16, OPSET = 13, MOST_MESSAGES = 16, N_PICTURES = 2 };

/* Some NPUs have only scales that are powers of two. Each result may be a step or two off. */
static const float STEP = 1.0F / 64, WEIGHT_STEP = 1.0F / 512;
static const double TOLERANCE = 0.05;

typedef struct {
  Xpu__Pb__Node nodes[MOST_MESSAGES], *node_list[MOST_MESSAGES];
  Xpu__Pb__Tensor tensors[MOST_MESSAGES], *tensor_list[MOST_MESSAGES];
  Xpu__Pb__Graph graph;
} Builder;

static void add_tensor(Builder *self, const char *name, XpuType type, const XpuShape *shape, const void *data)
{
  Xpu__Pb__Tensor *tensor = &self->tensors[self->graph.n_initializers];
  xpu__pb__tensor__init(tensor);
  tensor->name = (char *)name;
  tensor->n_dims = shape->rank;
  tensor->dims = (gint64 *)shape->dims;
  tensor->has_data_type = tensor->has_raw_data = TRUE;
  tensor->data_type = xpu_onnx_data_type(type);
  tensor->raw_data =
      (ProtobufCBinaryData){xpu_shape_count(shape) * xpu_type_info(type)->bytes, (guint8 *)data};
  self->tensor_list[self->graph.n_initializers++] = tensor;
}

/* @words are the operator, the output, and the inputs up to a NULL. */
static void add_node(Builder *self, const char *const *words)
{
  Xpu__Pb__Node *node = &self->nodes[self->graph.n_nodes];
  xpu__pb__node__init(node);
  node->op_type = (char *)words[0];
  node->name = (char *)words[1];
  node->n_outputs = 1;
  node->outputs = (char **)&words[1];
  node->inputs = (char **)&words[2];
  node->n_inputs = g_strv_length(node->inputs);
  self->node_list[self->graph.n_nodes++] = node;
}

static gboolean write_model(const char *path, GError **error)
{
  static const char *const NODES[][6] = {
      {"QuantizeLinear", "x8", "x", "step", "middle"},
      {"DequantizeLinear", "a", "x8", "step", "middle"},
      {"DequantizeLinear", "v", "v8", "fine", "v0"},
      {"Conv", "b", "a", "v"},
      {"QuantizeLinear", "b8", "b", "step", "middle"},
      {"DequantizeLinear", "c", "b8", "step", "middle"},
      {"DequantizeLinear", "w", "w8", "fine", "w0"},
      {"Conv", "d", "c", "w"},
      {"QuantizeLinear", "d8", "d", "step", "middle"},
      {"DequantizeLinear", "e", "d8", "step", "middle"},
      {"Softmax", "y", "e"},
  };
  const XpuShape scalar = {0}, first = XPU_SHAPE(CHANNELS, 3, 3, 3),
                 second = XPU_SHAPE(CHANNELS, CHANNELS, 3, 3);
  const guint8 middle = 128, zero = 0;
  gint8 weights[CHANNELS * CHANNELS * 3 * 3];
  g_autoptr(GRand) random = g_rand_new_with_seed(0);
  for (guint i = 0; i < sizeof weights; i++)
    weights[i] = (gint8)g_rand_int_range(random, -127, 128);
  Builder self = {.graph = XPU__PB__GRAPH__INIT};
  add_tensor(&self, "step", XPU_TYPE_FLOAT32, &scalar, &STEP);
  add_tensor(&self, "fine", XPU_TYPE_FLOAT32, &scalar, &WEIGHT_STEP);
  add_tensor(&self, "middle", XPU_TYPE_UINT8, &scalar, &middle);
  add_tensor(&self, "v0", XPU_TYPE_INT8, &scalar, &zero);
  add_tensor(&self, "w0", XPU_TYPE_INT8, &scalar, &zero);
  add_tensor(&self, "v8", XPU_TYPE_INT8, &first, weights);
  add_tensor(&self, "w8", XPU_TYPE_INT8, &second, weights);
  for (guint i = 0; i < G_N_ELEMENTS(NODES); i++)
    add_node(&self, NODES[i]);

  Xpu__Pb__TensorType floats = XPU__PB__TENSOR_TYPE__INIT;
  Xpu__Pb__Type type = XPU__PB__TYPE__INIT;
  Xpu__Pb__Value x = XPU__PB__VALUE__INIT, y = XPU__PB__VALUE__INIT, *ends[] = {&x, &y};
  Xpu__Pb__Opset opset = XPU__PB__OPSET__INIT, *opsets[] = {&opset};
  Xpu__Pb__Model model = XPU__PB__MODEL__INIT;
  floats.has_data_type = opset.has_version = model.has_ir_version = TRUE;
  floats.data_type = xpu_onnx_data_type(XPU_TYPE_FLOAT32);
  type.tensor = &floats;
  x.name = "x";
  y.name = "y";
  x.type = y.type = &type;
  opset.version = OPSET;
  self.graph.nodes = self.node_list;
  self.graph.initializers = self.tensor_list;
  self.graph.inputs = &ends[0];
  self.graph.outputs = &ends[1];
  self.graph.n_inputs = self.graph.n_outputs = model.n_opsets = 1;
  model.ir_version = 7;
  model.opsets = opsets;
  model.graph = &self.graph;
  g_autofree guint8 *packed = g_malloc(xpu__pb__model__get_packed_size(&model));
  return g_file_set_contents(path, (const char *)packed, (gssize)xpu__pb__model__pack(&model, packed), error);
}

/* Two pictures, since a provider has been seen to give its first result twice. */
static gboolean run_on(XpuDevice *device, XpuProvider *provider, const char *path,
                       XpuTensor *results[N_PICTURES], char **places, GError **error)
{
  const XpuShape shape = XPU_SHAPE(1, 3, SIDE, SIDE);
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  g_autoptr(XpuNetwork) network = xpu_network_open_for(path, provider, error);
  g_autoptr(XpuModel) model = network && xpu_network_specialise(network, &shape, NULL, error)
                                  ? xpu_network_compile(network, device, XPU_PRECISION_FP32, error)
                                  : NULL;
  g_autoptr(XpuWorkspace) workspace =
      model && xpu_model_wait(model, provider, error) ? xpu_workspace_new(model, error) : NULL;
  if (workspace && places)
    *places = xpu_session_describe(model->session);
  for (int i = 0; workspace && i < N_PICTURES; i++) {
    g_autoptr(XpuTensor) picture = xpu_tensor_new_random(XPU_TYPE_FLOAT32, &shape, random, -1, 1);
    g_autoptr(GPtrArray) outputs = xpu_workspace_infer(workspace, &picture, error);
    if (!outputs)
      return FALSE;
    results[i] = xpu_tensor_ref(outputs->pdata[0]);
  }
  return workspace != NULL;
}

gboolean xpu_self_test_provider(XpuDevice *device, XpuProvider *provider, char **places, GError **error)
{
  gboolean is_cpu = xpu_provider_is_cpu(provider);
  g_autoptr(XpuProvider) cpu = is_cpu ? NULL : xpu_provider_new("cpu", NULL, NULL, error);
  g_autofree char *path = NULL;
  int fd = is_cpu || cpu ? g_file_open_tmp("self-test-XXXXXX.onnx", &path, error) : -1;
  if (fd < 0)
    return FALSE;
  close(fd);
  XpuTensor *got[N_PICTURES] = {0}, *wanted[N_PICTURES] = {0};
  gboolean passed = write_model(path, error) && run_on(device, provider, path, got, places, error) &&
                    run_on(device, cpu, path, wanted, NULL, error);
  g_unlink(path);
  for (int i = 0; i < N_PICTURES; i++) {
    double distance = passed ? xpu_tensor_relative_error(got[i], wanted[i]) : 0;
    if (!(distance < TOLERANCE))
      passed =
          xpu_fail(error, XPU_ERROR_DEVICE, "the provider %s differs from %s: the relative error is %.2g",
                   provider->name, is_cpu ? device->member.name : "the CPU", distance);
    xpu_tensor_unref(got[i]);
    xpu_tensor_unref(wanted[i]);
  }
  return passed;
}
