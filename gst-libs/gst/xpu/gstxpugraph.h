#pragma once

#include <gst/xpu/gstxpubuffer.h>

G_BEGIN_DECLS

/**
 * GstXpuKernel:
 *
 * GLSL whose "#pragma xpu" lines declare its arguments and parameters.
 */
typedef struct _GstXpuKernel GstXpuKernel;
#define GST_TYPE_XPU_KERNEL (gst_xpu_kernel_get_type())
GType gst_xpu_kernel_get_type(void);

/**
 * gst_xpu_kernel_new:
 * @name: for messages and statistics
 *
 * Compiles through the disk cache. An error begins with @name and the line of @source.
 *
 * Returns: (transfer full): the kernel
 */
GstXpuKernel *gst_xpu_kernel_new(GstXpuDevice *device, const char *name, const char *source, GError **error);
GstXpuKernel *gst_xpu_kernel_ref(GstXpuKernel *kernel);
void gst_xpu_kernel_unref(GstXpuKernel *kernel);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GstXpuKernel, gst_xpu_kernel_unref)

/**
 * GstXpuMode:
 * @GST_XPU_MODE_CHECKED: a read outside a buffer gives zero, a write there is dropped, and indirect counts
 * are limited to what the device allows
 * @GST_XPU_MODE_UNCHECKED: any of those is undefined, and may damage other buffers or lose the device
 */
typedef enum { GST_XPU_MODE_CHECKED, GST_XPU_MODE_UNCHECKED } GstXpuMode;

/**
 * GstXpuModel:
 *
 * An ONNX model, compiled for one device. Equal ones share their weights. While no graph has it, it is idle:
 * a short budget may evict it, and it is then read from its file again when a graph next needs it.
 */
typedef struct _GstXpuModel GstXpuModel;
#define GST_TYPE_XPU_MODEL (gst_xpu_model_get_type())
GType gst_xpu_model_get_type(void);

/**
 * gst_xpu_model_new:
 * @path: (type filename): the ONNX file
 * @options: (nullable): any of precision ("auto", "fp16" or "fp32"), batch (an int) for a model that leaves
 * it open, and input-size ("WIDTHxHEIGHT") for one that leaves it open or was traced with another; and
 * provider and provider-options (a structure), as xpuinfer's properties. In place of batch and input-size,
 * input-shapes gives the whole shape of each input, as an array of arrays of ints.
 *
 * Returns: (transfer full): the model
 */
GstXpuModel *gst_xpu_model_new(GstXpuDevice *device, const char *path, const GstStructure *options,
                               GError **error);
GstXpuModel *gst_xpu_model_ref(GstXpuModel *model);
void gst_xpu_model_unref(GstXpuModel *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GstXpuModel, gst_xpu_model_unref)

/**
 * gst_xpu_read_model_inputs:
 * @path: (type filename): the ONNX file
 * @options: (nullable): as for gst_xpu_model_new()
 *
 * Tells what a model's file declares, and compiles nothing.
 *
 * Returns: (transfer full): of the type `a(ssmax)`: each input's name, its element type, such as "uint8", and
 * its shape if it has one, with -1 for a dimension that is left open
 */
GVariant *gst_xpu_read_model_inputs(GstXpuDevice *device, const char *path, const GstStructure *options,
                                    GError **error);

/**
 * GstXpuDataType:
 * @GST_XPU_DATA_TYPE_FLOAT32: for any of a model's floating-point types
 * @GST_XPU_DATA_TYPE_INT32: for its integers and booleans
 */
typedef enum { GST_XPU_DATA_TYPE_FLOAT32, GST_XPU_DATA_TYPE_INT32 } GstXpuDataType;

/**
 * GstXpuTensorInfo:
 * @name: the model's name for it
 * @data_type: how its elements are held in a buffer
 * @rank: the number of @dims
 * @dims: (array length=rank): its shape. The elements are row-major, with no gaps.
 * @size: in bytes
 */
typedef struct {
  const char *name;
  GstXpuDataType data_type;
  guint rank;
  const gsize *dims;
  gsize size;
} GstXpuTensorInfo;

/**
 * gst_xpu_model_get_input:
 *
 * Returns: (transfer none) (nullable): the input, or NULL after the last
 */
const GstXpuTensorInfo *gst_xpu_model_get_input(GstXpuModel *model, guint index);

/**
 * gst_xpu_model_get_output:
 *
 * Returns: (transfer none) (nullable): the output, or NULL after the last
 */
const GstXpuTensorInfo *gst_xpu_model_get_output(GstXpuModel *model, guint index);

/**
 * gst_xpu_model_get_output_type:
 *
 * Returns: (nullable): the output's element type in the model, such as "int64", or NULL after the last
 */
const char *gst_xpu_model_get_output_type(GstXpuModel *model, guint index);

/**
 * gst_xpu_model_get_shape_output:
 *
 * An output whose shape depends on the data has room for the largest. An added output then gives the length
 * that is in use along each of its axes.
 *
 * Returns: the index of that added output, or -1
 */
int gst_xpu_model_get_shape_output(GstXpuModel *model, guint index);

/**
 * GstXpuProgram:
 *
 * A program for an AMD XDNA NPU, built with IRON (mlir-aie), and what its buffers are for. Those with one
 * xclbin or full ELF share a hardware context.
 */
typedef struct _GstXpuProgram GstXpuProgram;
#define GST_TYPE_XPU_PROGRAM (gst_xpu_program_get_type())
GType gst_xpu_program_get_type(void);

/**
 * gst_xpu_program_new:
 * @device: the GPU whose graphs will have it
 * @path: (type filename): an xclbin, a full ELF, or a .mlir file for aiecc to compile
 * @instructions: (type filename) (nullable): for an xclbin, its insts.bin or ELF
 * @buffers: all of the program's buffers in order, with commas between them. Each is in:SIZE, out:SIZE,
 * constant:FILE, scratch:BYTES or unused:BYTES. A SIZE is bytes, or a picture such as RGBA:1920x1080.
 *
 * Fails when there is no usable NPU, or when the instructions contradict @buffers.
 *
 * Returns: (transfer full): the program
 */
GstXpuProgram *gst_xpu_program_new(GstXpuDevice *device, const char *path, const char *instructions,
                                   const char *buffers, GError **error);

/**
 * gst_xpu_program_new_full:
 * @path: (type filename): as for gst_xpu_program_new()
 * @buffers: as for gst_xpu_program_new()
 * @options: (nullable): any of the strings instructions, kernel (of several in the file) and aiecc-options,
 * and the int aiecc-timeout, in seconds
 *
 * The thread's current GCancellable, if it has one, stops aiecc.
 *
 * Returns: (transfer full): the program
 */
GstXpuProgram *gst_xpu_program_new_full(GstXpuDevice *device, const char *path, const char *buffers,
                                        const GstStructure *options, GError **error);
GstXpuProgram *gst_xpu_program_ref(GstXpuProgram *program);
void gst_xpu_program_unref(GstXpuProgram *program);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GstXpuProgram, gst_xpu_program_unref)

/**
 * GstXpuCompletion:
 *
 * One submission of a graph. Neither a timeout nor dropping it cancels the work.
 */
typedef struct _GstXpuCompletion GstXpuCompletion;
#define GST_TYPE_XPU_COMPLETION (gst_xpu_completion_get_type())
GType gst_xpu_completion_get_type(void);

GstXpuCompletion *gst_xpu_completion_ref(GstXpuCompletion *completion);
void gst_xpu_completion_unref(GstXpuCompletion *completion);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GstXpuCompletion, gst_xpu_completion_unref)

/**
 * gst_xpu_completion_poll:
 *
 * Returns: whether it has ended, in any way
 */
gboolean gst_xpu_completion_poll(GstXpuCompletion *completion);

/**
 * gst_xpu_completion_wait:
 * @timeout: or GST_CLOCK_TIME_NONE
 *
 * Returns: whether it ended well. Otherwise @error says why not, which may be GST_XPU_ERROR_TIMED_OUT.
 */
gboolean gst_xpu_completion_wait(GstXpuCompletion *completion, GstClockTime timeout, GError **error);

/**
 * gst_xpu_completion_cancel:
 *
 * Work that the device has not been given is skipped, which poisons its outputs; the rest runs to its end.
 * Either way it ends with GST_XPU_ERROR_CANCELLED, unless it was seen to have ended before.
 */
void gst_xpu_completion_cancel(GstXpuCompletion *completion);

/**
 * GstXpuCompletionFunc:
 * @error: (nullable): NULL when it ended well
 */
typedef void (*GstXpuCompletionFunc)(GstXpuCompletion *completion, const GError *error, gpointer user_data);

/**
 * gst_xpu_completion_attach:
 * @context: (nullable): where @callback runs, or NULL for the default one
 * @callback: (scope notified) (closure user_data) (destroy destroy): called once, when it has ended
 *
 * Returns: the id of its source in @context
 */
guint gst_xpu_completion_attach(GstXpuCompletion *completion, GMainContext *context,
                                GstXpuCompletionFunc callback, gpointer user_data, GDestroyNotify destroy);

/**
 * GstXpuGraph:
 *
 * Nodes that work on named buffers and frames. They act as if they ran in the order they were added, and
 * submissions in the order they were made; what may overlap follows from the bytes that they touch. Each node
 * is checked as it is added, and a call that fails changes nothing.
 *
 * A node may write a name that has not been set. That makes scratch memory: a frame of the size of the node's
 * first input, or a buffer of the size that a model's output or a kernel's size= gives.
 */
typedef struct _GstXpuGraph GstXpuGraph;
#define GST_TYPE_XPU_GRAPH (gst_xpu_graph_get_type())
GType gst_xpu_graph_get_type(void);

GstXpuGraph *gst_xpu_graph_new(GstXpuDevice *device);
GstXpuGraph *gst_xpu_graph_ref(GstXpuGraph *graph);
void gst_xpu_graph_unref(GstXpuGraph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GstXpuGraph, gst_xpu_graph_unref)

/**
 * gst_xpu_graph_set_buffer:
 *
 * Makes @name stand for @buffer in the submissions from now on, if that suits the nodes that use it.
 */
gboolean gst_xpu_graph_set_buffer(GstXpuGraph *graph, const char *name, GstXpuBuffer *buffer, GError **error);

/**
 * gst_xpu_graph_set_frame:
 * @frame: (transfer none): in system memory or a dma-buf. If nodes write it, nothing else may use it
 * meanwhile.
 * @caps: (transfer none): fixed video caps
 *
 * Makes @name stand for @frame in the submissions from now on. Its pixels must not change while they last.
 * The graph holds a reference until the name is set again.
 */
gboolean gst_xpu_graph_set_frame(GstXpuGraph *graph, const char *name, GstBuffer *frame, const GstCaps *caps,
                                 GError **error);

/**
 * gst_xpu_graph_set_parameters:
 *
 * Each field sets the parameter of its name, in every kernel node that has one, for the submissions from now
 * on.
 */
gboolean gst_xpu_graph_set_parameters(GstXpuGraph *graph, const GstStructure *parameters, GError **error);

/**
 * gst_xpu_graph_add_kernel:
 * @arguments: (array zero-terminated=1): a name for each argument, in the order of the contract
 * @parameters: (nullable): those that differ from their defaults
 * @counts: (array fixed-size=3) (nullable): the workgroups. NULL gives an invocation for each element or
 * pixel of the first output, and is what a per-pixel kernel takes.
 */
gboolean gst_xpu_graph_add_kernel(GstXpuGraph *graph, GstXpuKernel *kernel, const char *const *arguments,
                                  const GstStructure *parameters, const guint *counts, GstXpuMode mode,
                                  GError **error);

/**
 * gst_xpu_graph_add_model:
 * @buffers: (array zero-terminated=1): a name for each input, and then for each output
 */
gboolean gst_xpu_graph_add_model(GstXpuGraph *graph, GstXpuModel *model, const char *const *buffers,
                                 GError **error);

/**
 * gst_xpu_graph_add_program:
 * @arguments: (array zero-terminated=1): a name for each of its in and out buffers, in their order
 *
 * A name is scratch memory, a buffer made with GST_XPU_ENGINE_NPU, or for a picture any frame, which the GPU
 * converts and scales. In a graph with a program, scratch memory keeps nothing from one submission to the
 * next.
 */
gboolean gst_xpu_graph_add_program(GstXpuGraph *graph, GstXpuProgram *program, const char *const *arguments,
                                   GError **error);

/**
 * gst_xpu_graph_add_copy:
 *
 * The buffers have one size, and do not overlap.
 */
gboolean gst_xpu_graph_add_copy(GstXpuGraph *graph, const char *to, const char *from, GError **error);

/**
 * gst_xpu_graph_add_fill:
 *
 * The buffer begins and ends at multiples of 4 bytes.
 */
gboolean gst_xpu_graph_add_fill(GstXpuGraph *graph, const char *name, guint32 word, GError **error);

/**
 * gst_xpu_graph_prepare:
 *
 * Compiles and allocates now what the first submit would otherwise have to.
 */
gboolean gst_xpu_graph_prepare(GstXpuGraph *graph, GError **error);

/**
 * gst_xpu_graph_submit:
 *
 * Does not wait for the device. It fails with GST_XPU_ERROR_BUSY when two submissions of this graph or 64 of
 * the device have not ended, or another device still has a frame; and with GST_XPU_ERROR_POISONED when the
 * graph would read bytes that failed work should have written. Overwriting those mends them.
 *
 * Returns: (transfer full): the completion, or NULL
 */
GstXpuCompletion *gst_xpu_graph_submit(GstXpuGraph *graph, GError **error);

G_END_DECLS
