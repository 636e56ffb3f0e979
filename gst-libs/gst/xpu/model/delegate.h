/* Networks that ONNX Runtime runs. Our own graph of such a network still tells what its inputs and outputs
 * mean, and gives the model its ports. Errors leave naming the file to the caller. */
#pragma once

#include "model/origin.h"
#include "onnx/onnx.h"

/* As xpu_onnx_import(), with stand-ins for what our importer lacks: see onnx/stand-ins.h. It adds to @risks.
 */
XpuIr *xpu_delegate_import(const XpuOnnx *onnx, const XpuShape *shapes, XpuTensor *const *values,
                           XpuOnnxRisks *risks, GError **error);
/* For the @ir that came of @onnx and @origin, which has a provider. The model's session may still be
 * compiling. */
XpuModel *xpu_delegate_model_new(XpuDevice *device, const XpuOnnx *onnx, const XpuIr *ir,
                                 const XpuOnnxRisks *risks, const XpuNetworkOrigin *origin, GError **error);
/* The same session for @count frames, which it takes in turn: some providers get batches wrong. */
XpuModel *xpu_delegate_model_batch(const XpuModel *single, guint count, GError **error);
