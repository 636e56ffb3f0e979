/* What the statistics say of a model that only its plan shows. */
#pragma once

#include "ir/plan.h"
#include "runtime/model.h"

/* Fills in the parameters, the arena's use and what fusion saved. */
void xpu_model_stats_from_plan(XpuModelStats *stats, const XpuPlan *plan);
