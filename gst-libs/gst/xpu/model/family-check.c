#include "model/family-check.h"

#include "base/cache.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/parallel.h"
#include "model/family-trial.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_MODEL)

/* A compiler drops the loop of a kernel that has one step, and feeds its first sums straight to the products.
 * That is other code than a loop's, and drivers have been wrong in either alone. */
enum { ONE_STEP, MANY_STEPS, HUGE_VALUES, TINY_VALUES, N_LAYERS };

/* fp16 arithmetic must overflow to infinity, and keep subnormal numbers or be spared them. */
#define EXTREMES(side, channels)                                                                             \
  {.window = (side), .depth = (channels), .size = 6e4}, {.window = (side), .depth = (channels), .size = 2e-4}

/* The last has weights that need sums of rows, which is other code again. */
#define BYTE_LAYERS                                                                                          \
  {{.window = 1, .depth = 64, .largest_byte = 127},                                                          \
   {.window = 3, .depth = 80, .largest_byte = 127},                                                          \
   {.window = 1, .depth = 40, .largest_byte = 200}}

static const struct {
  const char *name;
  XpuTrialLayer layers[N_LAYERS];
} FAMILIES[XPU_N_FAMILIES] = {
    [XPU_FAMILY_PACKED] = {"packed",
                           {{.window = 1, .depth = 32}, {.window = 3, .depth = 24}, EXTREMES(1, 32)}},
    [XPU_FAMILY_WINOGRAD] = {"winograd",
                             {{.window = 3, .depth = 16}, {.window = 3, .depth = 72}, EXTREMES(3, 16)}},
    [XPU_FAMILY_GATHER] = {"gather", {{.window = 1, .depth = 32}, {.window = 3, .depth = 24}}},
    [XPU_FAMILY_PATCH] = {"patch", {{.window = 1, .depth = 32}, {.window = 3, .depth = 48}}},
    [XPU_FAMILY_REGISTER] = {"register",
                             {{.window = 1, .depth = 32},
                              {.window = 3, .depth = 32},
                              {.window = 1, .depth = 64, .normalises = TRUE}}},
    [XPU_FAMILY_SHARED_ATTENTION] = {"shared attention",
                                     {{.keys = 20, .depth = 32}, {.keys = 200, .depth = 32}}},
    [XPU_FAMILY_MATRIX_ATTENTION] = {"matrix attention",
                                     {{.keys = 20, .depth = 32}, {.keys = 200, .depth = 32}}},
    [XPU_FAMILY_REGISTER_ATTENTION] = {"register attention",
                                       {{.keys = 20, .depth = 32}, {.keys = 200, .depth = 32}}},
    [XPU_FAMILY_DOT] = {"int8 dot product", BYTE_LAYERS},
    [XPU_FAMILY_BYTE_MATRICES] = {"int8 matrix", BYTE_LAYERS},
    [XPU_FAMILY_CHAIN] = {"chain",
                          {{.window = 1, .depth = 16, .middle = 32},
                           {.window = 3, .depth = 24, .middle = 72}}},
};

static const char *const VERDICT_NAMES[] = {
    [XPU_VERDICT_UNCHECKED] = "not checked",
    [XPU_VERDICT_RIGHT] = "right",
    [XPU_VERDICT_WRONG] = "wrong",
    [XPU_VERDICT_REFUSED] = "does not compile",
    [XPU_VERDICT_INCONCLUSIVE] = "inconclusive",
};

enum { FIRST_FAMILY = XPU_FAMILY_PLAIN + 1, MAX_KINDS = 3, TRIALS_FOR_EACH = N_LAYERS * MAX_KINDS };

/* Held throughout a check, so that models which load together make one between them. */
static GMutex lock;
/* The verdicts of this process by their keys, for those that the disk does not keep. */
static GHashTable *reached;

static gboolean is_faulty(XpuVerdict verdict)
{
  return verdict == XPU_VERDICT_WRONG || verdict == XPU_VERDICT_REFUSED;
}

static char *verdict_key(const XpuDevice *device, XpuFamily family, gboolean fp16)
{
  g_assert(FAMILIES[family].name);
  /* A switch can turn that arithmetic off, and a family's kernels are then other code. */
  const char *sums = xpu_device_info(device)->limits.fp16_arithmetic ? "half sums" : "float sums";
  return xpu_cache_key("family", XPU_VERSION, XPU_SHADERC_VERSION, xpu_gpu_identity(device->gpu),
                       FAMILIES[family].name, fp16 ? "fp16" : "fp32", sums, NULL);
}

static XpuVerdict recall(const XpuDevice *device, XpuFamily family, gboolean fp16)
{
  g_autofree char *key = verdict_key(device, family, fp16);
  XpuVerdict known = reached ? GPOINTER_TO_UINT(g_hash_table_lookup(reached, key)) : XPU_VERDICT_UNCHECKED;
  g_autoptr(GBytes) entry = known ? NULL : xpu_cache_load(key);
  for (XpuVerdict verdict = XPU_VERDICT_RIGHT; entry && verdict <= XPU_VERDICT_REFUSED; verdict++) {
    g_autoptr(GBytes) name = g_bytes_new_static(VERDICT_NAMES[verdict], strlen(VERDICT_NAMES[verdict]));
    if (g_bytes_equal(entry, name))
      return verdict;
  }
  return known;
}

static void note(const XpuDevice *device, XpuFamily family, gboolean fp16, XpuVerdict verdict)
{
  char *key = verdict_key(device, family, fp16);
  if (verdict != XPU_VERDICT_INCONCLUSIVE)
    xpu_cache_store(key, VERDICT_NAMES[verdict], strlen(VERDICT_NAMES[verdict]));
  reached = reached ? reached : g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  g_hash_table_insert(reached, key, GUINT_TO_POINTER(verdict));
  GST_INFO("the check of the %s kernels says: %s", FAMILIES[family].name, VERDICT_NAMES[verdict]);
}

typedef struct {
  XpuDevice *device;
  const XpuPlan *plan;
  XpuFamily families[XPU_N_FAMILIES];
  guint n_families;
  XpuVerdict verdicts[XPU_N_FAMILIES][TRIALS_FOR_EACH]; /* in the order of @families */
} Check;

static gboolean run_trial(guint index, gpointer data, GError **error)
{
  Check *check = data;
  guint place = index % TRIALS_FOR_EACH;
  XpuFamily family = check->families[index / TRIALS_FOR_EACH];
  XpuFamilyTrial trial = {.family = family,
                          .layer = FAMILIES[family].layers[place % N_LAYERS],
                          .has_many_steps = place % N_LAYERS == MANY_STEPS,
                          .kind = place / N_LAYERS,
                          .limits = check->plan->limits,
                          .fp16 = check->plan->options.fp16};
  XpuOutcome fast, plain;
  XpuVerdict *verdict = &check->verdicts[index / TRIALS_FOR_EACH][place];
  if (!trial.layer.depth)
    return TRUE;
  if (!xpu_family_trial_run(check->device, &trial, &fast, error))
    return FALSE;
  if (fast == XPU_OUTCOME_NO_KERNEL || fast == XPU_OUTCOME_RIGHT) {
    *verdict = fast == XPU_OUTCOME_RIGHT ? XPU_VERDICT_RIGHT : XPU_VERDICT_UNCHECKED;
    return TRUE;
  }
  /* Most drivers are right, so only now is the plain kernel worth compiling. */
  trial.family = XPU_FAMILY_PLAIN;
  trial.kind = 0;
  if (!xpu_family_trial_run(check->device, &trial, &plain, error))
    return FALSE;
  if (fast == XPU_OUTCOME_REFUSED)
    *verdict = plain == XPU_OUTCOME_REFUSED ? XPU_VERDICT_INCONCLUSIVE : XPU_VERDICT_REFUSED;
  else if (plain == XPU_OUTCOME_RIGHT)
    *verdict = XPU_VERDICT_WRONG;
  else /* Extremes that the plain kernel misses too say nothing against the family. */
    *verdict = trial.layer.size ? XPU_VERDICT_UNCHECKED : XPU_VERDICT_INCONCLUSIVE;
  return TRUE;
}

static XpuVerdict sum_up(const XpuVerdict *trials)
{
  static const XpuVerdict GRAVEST_FIRST[] = {XPU_VERDICT_WRONG, XPU_VERDICT_REFUSED, XPU_VERDICT_INCONCLUSIVE,
                                             XPU_VERDICT_RIGHT};
  for (guint i = 0; i < G_N_ELEMENTS(GRAVEST_FIRST); i++)
    for (guint j = 0; j < TRIALS_FOR_EACH; j++)
      if (trials[j] == GRAVEST_FIRST[i])
        return trials[j];
  return XPU_VERDICT_INCONCLUSIVE;
}

static gboolean run_check(const XpuDevice *device, Check *check, guint *faulty, GError **error)
{
  gint64 start = xpu_now();
  /* In a runtime of its own, it is in nobody's statistics or budget. */
  g_autoptr(XpuDevice) own = check->device = xpu_device_open(xpu_device_info(device)->name, error);
  if (!own || !xpu_parallel_for(check->n_families * TRIALS_FOR_EACH, run_trial, check, error))
    return FALSE;
  for (guint i = 0; i < check->n_families; i++) {
    XpuVerdict verdict = sum_up(check->verdicts[i]);
    note(device, check->families[i], check->plan->options.fp16, verdict);
    *faulty |= (guint)is_faulty(verdict) << check->families[i];
  }
  GST_INFO("checking the families of kernels took %.0f ms", (double)(xpu_now() - start) / XPU_MILLISECOND);
  return TRUE;
}

gboolean xpu_families_check(const XpuDevice *device, const XpuPlan *plan, guint families, guint *faulty,
                            GError **error)
{
  XPU_LOCKED(&lock);
  Check check = {.plan = plan};
  *faulty = 0;
  for (XpuFamily family = (XpuFamily)FIRST_FAMILY; family < XPU_N_FAMILIES; family++) {
    if (!(families >> family & 1))
      continue;
    XpuVerdict verdict = recall(device, family, plan->options.fp16);
    *faulty |= (guint)is_faulty(verdict) << family;
    if (verdict == XPU_VERDICT_UNCHECKED)
      check.families[check.n_families++] = family;
  }
  return !check.n_families || run_check(device, &check, faulty, error);
}

guint xpu_families_recall_faulty(const XpuDevice *device, gboolean fp16)
{
  XPU_LOCKED(&lock);
  guint faulty = 0;
  for (XpuFamily family = (XpuFamily)FIRST_FAMILY; family < XPU_N_FAMILIES; family++)
    faulty |= (guint)is_faulty(recall(device, family, fp16)) << family;
  return faulty;
}

void xpu_families_warn(XpuDevice *device, guint faulty)
{
  guint untold = faulty & ~g_atomic_int_or(&device->reported_families, faulty);
  if (!untold)
    return;
  g_autoptr(GString) names = g_string_new(NULL);
  for (XpuFamily family = (XpuFamily)FIRST_FAMILY; family < XPU_N_FAMILIES; family++)
    if (untold >> family & 1)
      g_string_append_printf(names, "%s\"%s\"", names->len ? " and " : "", FAMILIES[family].name);
  const XpuGpuInfo *info = xpu_device_info(device);
  g_autofree char *warning = g_strdup_printf(
      "%s (%s) failed the check of the %s kernels, so slower ones are used instead. Another version of its "
      "driver, %s, may mend that. Please report it, with the file that `gst-xpu-1.0 doctor --report` writes.",
      info->name, info->description, names->str, info->driver);
  GST_WARNING("%s", warning);
  xpu_device_add_warning(device, warning);
}

GArray *xpu_families_list_verdicts(const XpuDevice *device)
{
  XPU_LOCKED(&lock);
  GArray *list = g_array_new(FALSE, FALSE, sizeof(XpuFamilyVerdict));
  for (XpuFamily family = (XpuFamily)FIRST_FAMILY; family < XPU_N_FAMILIES; family++) {
    XpuVerdict verdict = recall(device, family, xpu_device_info(device)->limits.fp16_storage);
    XpuFamilyVerdict row = {.family = family,
                            .verdict = verdict,
                            .name = FAMILIES[family].name,
                            .verdict_name = VERDICT_NAMES[verdict]};
    g_array_append_val(list, row);
  }
  return list;
}
