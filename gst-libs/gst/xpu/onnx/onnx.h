/* Reads ONNX files into the compiler's graph. Errors leave naming the file to the caller. */
#pragma once

#include "ir/ir.h"

/* An input that has no initialiser, as the file declares it. A dynamic dimension is -1, and so is the rank
 * when the file gives no shape. */
typedef struct {
  const char *name;
  XpuType type;
  XpuShape shape;
} XpuOnnxInput;

/* A parsed file. Threads may share it while it is const. */
typedef struct XpuOnnx XpuOnnx;

/* Fails at once, too, on an operator that is not supported. */
XpuOnnx *xpu_onnx_open(const char *path, GError **error);
/* Its two halves, of which another engine needs only the first. */
XpuOnnx *xpu_onnx_read(const char *path, GError **error);
gboolean xpu_onnx_check_support(const XpuOnnx *onnx, GError **error);
void xpu_onnx_free(XpuOnnx *onnx);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuOnnx, xpu_onnx_free)

/* Names the file and those of its external data as they were when it was opened, by whatever path. */
const char *xpu_onnx_identity(const XpuOnnx *onnx);
const XpuOnnxInput *xpu_onnx_inputs(const XpuOnnx *onnx, guint *n_inputs);
/* Whether any graph or function of it has a Loop. */
gboolean xpu_onnx_has_loop(const XpuOnnx *onnx);
/* Makes one dimension of an input dynamic, whatever the file declares. */
void xpu_onnx_leave_open(XpuOnnx *onnx, guint input, int axis);
/* A value of the model's metadata, or NULL. */
const char *xpu_onnx_metadata(const XpuOnnx *onnx, const char *key);

/* Builds the graph for inputs of these @shapes. Where an operator needs a constant that comes from an input,
 * it is taken from @values, which, or any of which, may be NULL. See XpuOutput for shapes that depend on the
 * data. */
XpuIr *xpu_onnx_import(const XpuOnnx *onnx, const XpuShape *shapes, XpuTensor *const *values, GError **error);

/* What another engine has found of one value of the main graph. */
typedef struct {
  gboolean is_tensor; /* of one of our types; otherwise the rest is unset */
  XpuType type;
  XpuShape shape;    /* in one run */
  XpuShape inferred; /* without running, with -1 for what is not known */
} XpuOnnxValue;

/* Fills in one of @values for each of the @names. */
typedef gboolean XpuOnnxMeasure(const GPtrArray *names, XpuOnnxValue *values, gpointer data, GError **error);

/* What the importer has seen that would crash ONNX Runtime. */
typedef struct {
  GError *hazard; /* set for a valid model that it must not be given */
  /* Of integers, by what may be 0 or -1: the list of a parsed node's outputs -> XpuType. May be NULL. */
  GHashTable *divisions;
} XpuOnnxRisks;

void xpu_onnx_risks_clear(XpuOnnxRisks *risks);

typedef struct {
  XpuOnnxMeasure *measure;
  gpointer data;
  XpuOnnxRisks *risks;
} XpuOnnxDelegation;

/* The same, with stand-ins for the nodes that are not supported: see stand-ins.h. It cannot be compiled. */
XpuIr *xpu_onnx_import_partly(const XpuOnnx *onnx, const XpuShape *shapes, XpuTensor *const *values,
                              XpuOnnxDelegation *delegation, GError **error);
gboolean xpu_onnx_has_stand_ins(const XpuIr *ir);
/* Whether an error is of something that the importer lacks. One for a limit of maxima.h is not: those guard
 * the machine, whichever engine it is. */
gboolean xpu_onnx_is_lack(const GError *error);

typedef struct {
  const XpuShape *shapes;      /* for each input */
  XpuTensor *const *constants; /* for the inputs that are to become that; it or any of them may be NULL */
  const GPtrArray *outputs;    /* the names of any values of the main graph, or NULL for its own outputs */
  GHashTable *divisions;       /* see XpuOnnxRisks */
} XpuOnnxExport;

/* The model as one file, with its external data inside, for another engine. */
GBytes *xpu_onnx_export(const XpuOnnx *onnx, const XpuOnnxExport *export, GError **error);

/* From and to ONNX's number for a type. */
gboolean xpu_onnx_type(gint64 data_type, XpuType *type, GError **error);
int xpu_onnx_data_type(XpuType type);

/* Tensor files, as in ONNX's test data. */
XpuTensor *xpu_onnx_load_tensor(const char *path, GError **error);
gboolean xpu_onnx_save_tensor(const char *path, const char *name, const XpuTensor *tensor, GError **error);
