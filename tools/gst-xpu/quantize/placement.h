/* Where the quantisers go. The operations are gathered into units, each of which an engine runs as a whole in
 * integers or in floats, and a quantiser stands on each tensor that an integer unit reads or writes. */
#pragma once

#include "layer.h"

typedef enum {
  UNIT_LAYER,
  UNIT_CURVE, /* an activation function, however many operations spell it */
  UNIT_MIX,   /* a sum, product, average or interpolation of activations */
  UNIT_CONCAT,
  UNIT_MOVE, /* only picks or moves elements, so its results keep their quantiser */
} UnitKind;

typedef struct Signal Signal;

typedef struct {
  UnitKind kind;
  GPtrArray *operations;
  GPtrArray *inputs, *outputs; /* Signal */
  gboolean is_kept;            /* in floats, whatever is round it */
  gboolean is_integer;
  gboolean feeds_integers; /* It is an integer layer, or could hand 8 bits on to one. */

  /* Of a layer: */
  Layer layer;
  gboolean is_head;
  Operation *bias_operation; /* the Add that gives a MatMul its bias */
} Unit;

/* A real number is (an integer from 0 to 255 - @zero) * @scale. */
typedef struct {
  float scale;
  int zero;
} Quantiser;

/* A tensor between units. */
struct Signal {
  guint id;
  Value *value;
  Unit *maker; /* or NULL */
  GPtrArray *takers;
  Value *curve_result; /* of the curve that alone reads it, or NULL */
  double ceiling;      /* to which its maker clamps it, from 0. It is 0 when there is no clamp. */
  gboolean is_picture;
  gboolean is_gate; /* the sigmoid inside a SiLU */

  /* From calibration: */
  Quantiser own;
  double *channel_means; /* if a convolution reads it */
};

typedef struct {
  const Draft *draft;
  Survey *survey;
  GPtrArray *units, *signals; /* each after what it depends on */
  GHashTable *unit_of;        /* by Operation */
  GHashTable *signal_of;      /* by Value */
} Placement;

/* Heads are kept in floats, and all else is decided on. */
Placement *placement_new(const Draft *draft, const Feed *feed, GError **error);
void placement_free(Placement *placement);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Placement, placement_free)

/* Works out which units are integer, after a change to those that are kept. */
void placement_decide(Placement *placement);
/* Keeps in floats whatever would put a quantiser on @signal. */
void signal_keep(Signal *signal);
gboolean signal_is_quantised(const Signal *signal);
/* Follows it back through integer moves, which do not round it again. */
Signal *signal_origin(Signal *signal);
/* Its own, or one that it shares so that nothing has to be rescaled. */
Quantiser signal_quantiser(Signal *signal);

typedef struct {
  guint layers, integer_layers;
  double multiply_adds, integer_multiply_adds;
} Coverage;

Coverage placement_coverage(const Placement *placement);
