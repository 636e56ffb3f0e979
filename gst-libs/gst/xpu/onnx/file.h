/* The parsed file, as the importer sees it. */
#pragma once

#include "onnx/external.h"
#include "onnx/onnx.h"

struct XpuOnnx {
  Xpu__Pb__Model *model;
  XpuExternal *external;
  GHashTable *subgraphs; /* the bytes in an attribute -> Xpu__Pb__Graph */
  gint64 file_bytes;     /* with the external data */
  char *identity;
  gint64 opset;
  gboolean has_loop;
  GArray *inputs;        /* XpuOnnxInput */
  GHashTable *functions; /* a key of domain, name and overload -> Xpu__Pb__Function */
};

/* The version of ONNX's own operators in a list of opsets. */
gint64 xpu_onnx_opset(Xpu__Pb__Opset *const *opsets, gsize count, gint64 fallback);
/* The operator's name, after its domain unless that is ONNX's own. */
char *xpu_onnx_operator_name(const Xpu__Pb__Node *node);
/* The model's own function that @node calls, or NULL. */
const Xpu__Pb__Function *xpu_onnx_function(const XpuOnnx *onnx, const Xpu__Pb__Node *node);
/* Fails for a node whose operator is not supported. */
gboolean xpu_onnx_refuse_operator(const Xpu__Pb__Node *node, GError **error);

/* Records a fault in @ir. */
XpuTensor *xpu_onnx_constant(const XpuOnnx *onnx, XpuIr *ir, const Xpu__Pb__Tensor *proto);
/* For messages: the node's name, or else that of its first output. */
const char *xpu_onnx_proto_name(const Xpu__Pb__Node *node);
