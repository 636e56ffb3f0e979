#include "agreement.h"

#include <math.h>

static const double CONFIDENCE_TOLERANCE = 0.15;
static const double LEAST_OVERLAP = 0.7;
static const double KEYPOINT_TOLERANCE = 0.05; /* of the box's diagonal, on average */
static const double NEAR_TIE = 0.8;            /* of the best class's confidence */
enum { OBJECT_MASK_GRID = 32 };

typedef struct {
  double x, y, width, height;
} Box;

typedef struct {
  Box box;
  gint64 width, height;
  guint8 *regions;
} Mask;

static JsonArray *list_member(JsonObject *object, const char *key)
{
  return json_object_has_member(object, key) ? json_object_get_array_member(object, key) : NULL;
}

static guint length_of(JsonArray *list)
{
  return list ? json_array_get_length(list) : 0;
}

static double confidence_of(JsonObject *result)
{
  return json_object_get_double_member(result, "confidence");
}

static gboolean have_same_label(JsonObject *a, JsonObject *b)
{
  return !g_strcmp0(json_object_get_string_member(a, "label"), json_object_get_string_member(b, "label"));
}

static Box box_of(JsonObject *object)
{
  JsonArray *box = json_object_get_array_member(object, "box");
  return (Box){json_array_get_double_element(box, 0), json_array_get_double_element(box, 1),
               json_array_get_double_element(box, 2), json_array_get_double_element(box, 3)};
}

/* The intersection over the union. */
static double overlap_of(Box a, Box b)
{
  double width = fmin(a.x + a.width, b.x + b.width) - fmax(a.x, b.x),
         height = fmin(a.y + a.height, b.y + b.height) - fmax(a.y, b.y);
  double shared = fmax(width, 0) * fmax(height, 0);
  return shared > 0 ? shared / (a.width * a.height + b.width * b.height - shared) : 0;
}

/* An empty one when @owner has none. */
static Mask read_mask(JsonObject *owner)
{
  if (!json_object_has_member(owner, "mask"))
    return (Mask){0};
  JsonObject *object = json_object_get_object_member(owner, "mask");
  JsonArray *size = list_member(object, "size"), *runs = list_member(object, "runs");
  Mask mask = {box_of(object), json_array_get_int_element(size, 0), json_array_get_int_element(size, 1)};
  gint64 count = mask.width * mask.height, at = 0;
  mask.regions = g_malloc0(count);
  for (guint i = 0; i < length_of(runs); i++) {
    JsonArray *run = json_array_get_array_element(runs, i);
    for (gint64 end = MIN(at + json_array_get_int_element(run, 1), count); at < end; at++)
      mask.regions[at] = json_array_get_int_element(run, 0);
  }
  return mask;
}

static guint8 region_at(const Mask *mask, double x, double y)
{
  double across = (x - mask->box.x) / mask->box.width, down = (y - mask->box.y) / mask->box.height;
  if (!mask->regions || !(across >= 0 && across < 1 && down >= 0 && down < 1))
    return 0;
  return mask
      ->regions[(gint64)(down * (double)mask->height) * mask->width + (gint64)(across * (double)mask->width)];
}

/* At a grid of points in @box. Those that both call the background do not count: a model that finds nothing
 * would get most of them right. */
static void add_masks(Agreement *agreement, const Mask *a, const Mask *b, Box box, gint64 columns,
                      gint64 rows)
{
  for (gint64 row = 0; row < rows; row++)
    for (gint64 column = 0; column < columns; column++) {
      double x = box.x + box.width * ((double)column + 0.5) / (double)columns,
             y = box.y + box.height * ((double)row + 0.5) / (double)rows;
      guint8 first = region_at(a, x, y), second = region_at(b, x, y);
      agreement->total += first || second;
      agreement->agreeing += first && first == second;
    }
}

static void add_regions(Agreement *agreement, JsonObject *original, JsonObject *quantised, double threshold)
{
  Mask a = read_mask(original), b = read_mask(quantised);
  const Mask *grid = a.regions ? &a : &b;
  add_masks(agreement, &a, &b, grid->box, grid->width, grid->height);
  g_free(a.regions);
  g_free(b.regions);
}

static gboolean masks_agree(JsonObject *first, JsonObject *second)
{
  Mask a = read_mask(first), b = read_mask(second);
  Agreement agreement = {0};
  if (a.regions || b.regions)
    add_masks(&agreement, &a, &b, box_of(first), OBJECT_MASK_GRID, OBJECT_MASK_GRID);
  g_free(a.regions);
  g_free(b.regions);
  return agreement.agreeing >= LEAST_OVERLAP * agreement.total;
}

/* A point that the model is unsure of may lie anywhere, so each counts by its confidence. */
static gboolean keypoints_agree(JsonObject *first, JsonObject *second)
{
  JsonArray *a = list_member(first, "keypoints"), *b = list_member(second, "keypoints");
  if (length_of(a) != length_of(b))
    return FALSE;
  double distances = 0, weights = 0;
  for (guint i = 0; i < length_of(a); i++) {
    JsonArray *p = json_array_get_array_element(a, i), *q = json_array_get_array_element(b, i);
    double weight = json_array_get_double_element(p, 2);
    distances += weight * hypot(json_array_get_double_element(p, 0) - json_array_get_double_element(q, 0),
                                json_array_get_double_element(p, 1) - json_array_get_double_element(q, 1));
    weights += weight;
  }
  Box box = box_of(first);
  return distances <= KEYPOINT_TOLERANCE * hypot(box.width, box.height) * weights;
}

/* The place of the best overlap among the @candidates that are not @taken, or -1. */
static int find_counterpart(JsonObject *object, JsonArray *candidates, const gboolean *taken)
{
  double most = LEAST_OVERLAP;
  int best = -1;
  for (guint i = 0; i < length_of(candidates); i++) {
    JsonObject *other = json_array_get_object_element(candidates, i);
    double overlap =
        taken[i] || !have_same_label(object, other) ? 0 : overlap_of(box_of(object), box_of(other));
    if (overlap >= most && fabs(confidence_of(object) - confidence_of(other)) <= CONFIDENCE_TOLERANCE &&
        keypoints_agree(object, other) && masks_agree(object, other)) {
      most = overlap;
      best = (int)i;
    }
  }
  return best;
}

/* Counts the @objects that reach the threshold, and those of them that have a counterpart among the @others.
 */
static void add_matches(Agreement *agreement, JsonArray *objects, JsonArray *others, double threshold)
{
  g_autofree gboolean *taken = g_new0(gboolean, length_of(others) + 1);
  for (guint i = 0; i < length_of(objects); i++) {
    JsonObject *object = json_array_get_object_element(objects, i);
    if (confidence_of(object) < threshold)
      continue;
    int counterpart = find_counterpart(object, others, taken);
    agreement->total++;
    agreement->agreeing += counterpart >= 0;
    if (counterpart >= 0)
      taken[counterpart] = TRUE;
  }
}

/* Both ways, so that objects that appear count as those that vanish do. */
static void add_objects(Agreement *agreement, JsonObject *original, JsonObject *quantised, double threshold)
{
  JsonArray *a = list_member(original, "objects"), *b = list_member(quantised, "objects");
  add_matches(agreement, a, b, threshold);
  add_matches(agreement, b, a, threshold);
}

static void add_classes(Agreement *agreement, JsonObject *original, JsonObject *quantised, double threshold)
{
  JsonArray *a = list_member(original, "classes"), *b = list_member(quantised, "classes");
  if (!length_of(a))
    return;
  agreement->total++;
  double top = confidence_of(json_array_get_object_element(a, 0));
  JsonObject *best = length_of(b) ? json_array_get_object_element(b, 0) : NULL;
  for (guint i = 0; best && i < length_of(a); i++) {
    JsonObject *same = json_array_get_object_element(a, i);
    if (have_same_label(same, best)) {
      agreement->agreeing += confidence_of(same) >= NEAR_TIE * top &&
                             fabs(confidence_of(same) - confidence_of(best)) <= CONFIDENCE_TOLERANCE;
      return;
    }
  }
}

/* So that an object near the threshold finds its counterpart. */
static double just_below(double threshold)
{
  return fmax(threshold - CONFIDENCE_TOLERANCE, threshold / 4);
}

/* Every frame has a best class, however unsure. */
static double any_confidence(double threshold)
{
  return 0;
}

static const Comparison COMPARISONS[] = {
    {&XPU_RESULTS_OBJECTS, "objects", just_below, add_objects},
    {&XPU_RESULTS_CLASSES, "classes", any_confidence, add_classes},
    {&XPU_RESULTS_REGIONS, "regions", .add = add_regions},
};

const Comparison *comparison_for(const XpuResultKind *kind)
{
  for (guint i = 0; i < G_N_ELEMENTS(COMPARISONS); i++)
    if (COMPARISONS[i].kind == kind)
      return &COMPARISONS[i];
  return NULL;
}

double relative_squared_error(const XpuTensor *exact, const XpuTensor *got)
{
  double sum = 0, squares = 0, errors = 0;
  for (gint64 i = 0; i < exact->count; i++) {
    double wanted = xpu_tensor_get(exact, i), error = xpu_tensor_get(got, i) - wanted;
    sum += wanted;
    squares += wanted * wanted;
    errors += error * error;
  }
  double spread = exact->count > 1 ? squares - sum * sum / (double)exact->count : squares;
  return errors == 0 ? 0 : fmin(errors / fmax(spread, 0), 1);
}

void agreement_add_tensors(Agreement *agreement, const GPtrArray *original, const GPtrArray *quantised)
{
  double worst = 0;
  for (guint i = 0; i < original->len; i++)
    worst = fmax(worst, relative_squared_error(original->pdata[i], quantised->pdata[i]));
  agreement->agreeing += 1 - sqrt(worst);
  agreement->total++;
}
