/* Decides which units are integer, and which signals share a quantiser. */
#include "placement.h"

static gboolean is_integer_layer(const Unit *unit)
{
  return unit->kind == UNIT_LAYER && !unit->is_kept;
}

/* Whether it would have a quantiser anyway. */
static gboolean is_at_hand(const Signal *signal)
{
  gboolean found = signal->is_picture || (signal->maker && signal->maker->is_integer);
  for (guint i = 0; !found && i < signal->takers->len; i++)
    found = is_integer_layer(signal->takers->pdata[i]);
  return found;
}

static gboolean leads_to_integers(const Unit *unit)
{
  for (guint i = 0; i < unit->outputs->len; i++) {
    const Signal *output = unit->outputs->pdata[i];
    for (guint j = 0; j < output->takers->len; j++)
      if (((Unit *)output->takers->pdata[j])->feeds_integers)
        return TRUE;
  }
  return FALSE;
}

/* Only layers gain from integers. The rest are integer where that saves leaving 8 bits between two layers. */
void placement_decide(Placement *placement)
{
  for (guint i = placement->units->len; i-- > 0;) {
    Unit *unit = placement->units->pdata[i];
    unit->feeds_integers = !unit->is_kept && (unit->kind == UNIT_LAYER || leads_to_integers(unit));
  }
  for (guint i = 0; i < placement->units->len; i++) {
    Unit *unit = placement->units->pdata[i];
    unit->is_integer = unit->feeds_integers;
    for (guint j = 0; j < unit->inputs->len; j++)
      unit->is_integer &= is_at_hand(unit->inputs->pdata[j]);
  }
}

void signal_keep(Signal *signal)
{
  g_autoptr(GPtrArray) pending = g_ptr_array_new();
  if (signal->maker)
    signal->maker->is_kept = TRUE;
  g_ptr_array_add(pending, signal);
  for (guint i = 0; i < pending->len; i++) {
    const Signal *next = pending->pdata[i];
    for (guint j = 0; j < next->takers->len; j++) {
      Unit *taker = next->takers->pdata[j];
      taker->is_kept = TRUE;
      if (taker->kind == UNIT_MOVE) /* or the same numbers would be rounded after it */
        g_ptr_array_extend(pending, taker->outputs, NULL, NULL);
    }
  }
}

gboolean signal_is_quantised(const Signal *signal)
{
  gboolean found = signal->maker && signal->maker->is_integer;
  for (guint i = 0; !found && i < signal->takers->len; i++)
    found = ((Unit *)signal->takers->pdata[i])->is_integer;
  return found;
}

static gboolean is_made_by(const Signal *signal, UnitKind kind)
{
  return signal->maker && signal->maker->is_integer && signal->maker->kind == kind;
}

static Signal *before_moves(Signal *signal)
{
  while (is_made_by(signal, UNIT_MOVE))
    signal = signal->maker->inputs->pdata[0];
  return signal;
}

/* The one signal that all of a concat's pieces were moved from, as in a pyramid of pools, or NULL. */
static Signal *common_origin(const Unit *concat)
{
  Signal *origin = before_moves(concat->inputs->pdata[0]);
  for (guint i = 1; i < concat->inputs->len; i++)
    if (before_moves(concat->inputs->pdata[i]) != origin)
      return NULL;
  return origin;
}

Signal *signal_origin(Signal *signal)
{
  for (;;) {
    signal = before_moves(signal);
    Signal *earlier = is_made_by(signal, UNIT_CONCAT) ? common_origin(signal->maker) : NULL;
    if (!earlier)
      return signal;
    signal = earlier;
  }
}

/* An engine drops a clamp only where the quantiser after it can do its work. */
static gboolean can_take(const Signal *signal, Quantiser quantiser)
{
  return signal->ceiling == 0 || (quantiser.zero == 0 && quantiser.scale * G_MAXUINT8 <= signal->ceiling);
}

/* The first that takes @signal, or what moves make of it, together with other signals. */
static const Unit *find_concat(Signal *signal)
{
  g_autoptr(GPtrArray) moved = g_ptr_array_new();
  g_ptr_array_add(moved, signal);
  for (guint i = 0; i < moved->len; i++) {
    const GPtrArray *takers = ((Signal *)moved->pdata[i])->takers;
    for (guint j = 0; j < takers->len; j++) {
      const Unit *taker = takers->pdata[j];
      if (taker->is_integer && taker->kind == UNIT_CONCAT && !common_origin(taker))
        return taker;
      if (taker->is_integer && taker->kind == UNIT_MOVE)
        g_ptr_array_extend(moved, taker->outputs, NULL, NULL);
    }
  }
  return NULL;
}

/* Whether it loses at most one bit, and little of either end of the range. */
static gboolean is_nearly_as_good(Quantiser quantiser, Quantiser own)
{
  static const double MOST_CUT = 0.1;
  double cut_below = own.zero * (double)own.scale - quantiser.zero * (double)quantiser.scale;
  double cut_above =
      (G_MAXUINT8 - own.zero) * (double)own.scale - (G_MAXUINT8 - quantiser.zero) * (double)quantiser.scale;
  return quantiser.scale <= 2 * own.scale && MAX(cut_below, cut_above) <= MOST_CUT * G_MAXUINT8 * own.scale;
}

/* A piece with its concat's quantiser is rounded once, and can be written in its place. Whatever else reads
 * it gets the same steps, so those must then be nearly as good as its own. */
Quantiser signal_quantiser(Signal *signal)
{
  g_autoptr(GPtrArray) pieces = g_ptr_array_new();
  signal = signal_origin(signal);
  for (const Unit *concat; (concat = find_concat(signal)); signal = concat->outputs->pdata[0])
    g_ptr_array_add(pieces, signal);
  Quantiser quantiser = signal->own;
  for (guint i = pieces->len; i-- > 0;) {
    const Signal *piece = pieces->pdata[i];
    gboolean is_only_a_piece = piece->takers->len == 1 && value_only_reader(piece->value) &&
                               ((Unit *)piece->takers->pdata[0])->kind == UNIT_CONCAT;
    if (!can_take(piece, quantiser) ||
        !(is_only_a_piece || (!piece->is_picture && is_nearly_as_good(quantiser, piece->own))))
      quantiser = piece->own;
  }
  return quantiser;
}

Coverage placement_coverage(const Placement *placement)
{
  Coverage coverage = {0};
  for (guint i = 0; i < placement->units->len; i++) {
    const Unit *unit = placement->units->pdata[i];
    coverage.layers += unit->kind == UNIT_LAYER;
    if (unit->kind == UNIT_LAYER && unit->is_integer) {
      coverage.integer_layers++;
      coverage.integer_multiply_adds += layer_multiply_adds(&unit->layer);
    }
  }
  /* Products that are not layers, as in attention, count too. */
  double all = 0;
  for (guint i = 0; i < placement->survey->ir->nodes->len; i++) {
    const XpuNode *node = xpu_ir_node(placement->survey->ir, i);
    all += node->is_constant ? 0 : xpu_node_flops(node) / 2;
  }
  coverage.multiply_adds = MAX(all, coverage.integer_multiply_adds);
  return coverage;
}
