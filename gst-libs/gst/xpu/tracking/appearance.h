/* What a track's object looks like, by the embeddings of its detections.
 *
 * The distance between two embeddings is 1 less their cosine. What is near differs much between models, so it
 * is learnt from the stream: a track shows how far one object is from itself, and a frame with two objects
 * how far they are from each other. */
#pragma once

#include <glib.h>

typedef struct {
  const float *values; /* of length 1; NULL for none */
  guint size;
} XpuEmbedding;

/* None for @values of another length, such as zeros or NaNs. */
XpuEmbedding xpu_embedding_of(const float *values, guint size);

/* A running mean of embeddings. Zero has seen none. */
typedef struct {
  float *values;
  guint size, count;
} XpuAppearance;

void xpu_appearance_add(XpuAppearance *appearance, const XpuEmbedding *embedding);
void xpu_appearance_clear(XpuAppearance *appearance);

static inline XpuEmbedding xpu_appearance_embedding(const XpuAppearance *appearance)
{
  return (XpuEmbedding){.values = appearance->values, .size = appearance->size};
}

/* NaN when they cannot be compared. */
double xpu_embedding_distance(XpuEmbedding a, XpuEmbedding b);

typedef struct {
  double mean, variance;
  guint count;
} XpuSpread;

/* The distances so far, for one kind of object. Zero knows none. */
typedef struct {
  XpuSpread same, other;
} XpuDistances;

/* It passes over a NaN. */
void xpu_spread_add(XpuSpread *spread, double distance);
/* From 1, for a @distance that is usual for one object, through 0 at the @limit, to -1. A @limit of 0 is
 * learnt. It gives 0 for NaN, and while too little is known. */
double xpu_distances_likeness(const XpuDistances *distances, double limit, double distance);
