/* The one way to load a model for use. Those in a runtime who make the same network from one file, with the
 * same precision, share one compiled model, whether they are elements or applications. Thread-safe. */
#pragma once

#include "model/network.h"
#include "runtime/shared-model.h"

/* What to compile, which is also the key. */
typedef struct {
  XpuNetworkOrigin *origin; /* the file, its shapes and its fixed inputs */
  XpuPrecision precision;
  XpuSharedModel *shared; /* the runtime's entry for that */
} XpuModelSpec;

/* For a @network that is specialised and edited as it is to run. It compiles nothing. */
XpuModelSpec *xpu_model_spec_new(XpuDevice *device, const XpuNetwork *network, XpuPrecision precision);
XpuModelSpec *xpu_model_spec_copy(const XpuModelSpec *spec);
void xpu_model_spec_free(XpuModelSpec *spec);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuModelSpec, xpu_model_spec_free)

/* The model for @batch frames. If it is not there, one caller compiles it while the others wait. That uses up
 * @network, which the spec was made from, or reads the file again if that is NULL. The caller keeps a
 * reference to the spec's entry for as long as any graph has the result. Unless its provider defers, it waits
 * for that to compile. */
XpuModel *xpu_model_cache_acquire(const XpuModelSpec *spec, XpuNetwork *network, guint batch, GError **error);
