/* The tiles that tuning found fastest, in the disk cache. Each belongs to one device and to the exact kernel
 * that it replaces, so it serves every model with that layer, and no layer that it was not checked on. */
#pragma once

#include "codegen/codegen.h"
#include "runtime/device.h"

/* @usual is the layer's kernel with the cost model's tile. */
char *xpu_tuning_cache_key(const XpuDevice *device, const XpuShader *usual);
/* FALSE when there is none, or it is not one that the device can run @gemm with. */
gboolean xpu_tuning_cache_load(const char *key, const XpuGemm *gemm, const XpuLimits *limits, XpuTile *tile);
gboolean xpu_tuning_cache_store(const char *key, const XpuTile *tile, GError **error);
/* Fails as storing would, for finding that out before minutes of tuning. */
gboolean xpu_tuning_cache_is_writable(GError **error);
/* Makes it a layer that has no entry. */
void xpu_tuning_cache_forget(const char *key);
