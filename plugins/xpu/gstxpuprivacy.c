#include "gstxpuprivacy.h"

#include "gstxpucontext.h"
#include "gstxpuelements.h"

enum { MOST_STEPS = 1000 }; /* A pipeline may have a loop. */

static void add_object(const GValue *object, gpointer list)
{
  g_ptr_array_add(list, g_value_dup_object(object));
}

/* Takes the @iterator, which may be NULL. */
static GPtrArray *collect(GstIterator *iterator)
{
  g_autoptr(GstIterator) taken = iterator;
  GPtrArray *list = g_ptr_array_new_with_free_func(gst_object_unref);
  while (taken && gst_iterator_foreach(taken, add_object, list) == GST_ITERATOR_RESYNC) {
    g_ptr_array_set_size(list, 0);
    gst_iterator_resync(taken);
  }
  return list;
}

/* The elements that every frame has come through. Above one with several inputs, there are none. */
static GPtrArray *list_passed(GstPad *sink)
{
  GPtrArray *passed = g_ptr_array_new_with_free_func(gst_object_unref);
  GstPad *source = gst_pad_get_peer(sink);
  for (int i = 0; source && i < MOST_STEPS; i++) {
    g_autoptr(GPtrArray) inputs = collect(gst_pad_iterate_internal_links(source));
    GstObject *parent = gst_pad_get_parent(source);
    if (parent)
      g_ptr_array_add(passed, parent);
    gst_object_unref(source);
    source = inputs->len == 1 ? gst_pad_get_peer(inputs->pdata[0]) : NULL;
  }
  gst_clear_object(&source);
  return passed;
}

char *gst_xpu_privacy_find_bypassed(GstElement *element, GstPad *sink, guint *n_passed)
{
  g_autoptr(GstElement) top = gst_xpu_context_top(element);
  g_autoptr(GPtrArray) all = collect(GST_IS_BIN(top) ? gst_bin_iterate_recurse(GST_BIN(top)) : NULL);
  g_autoptr(GPtrArray) passed = NULL;
  *n_passed = 0;
  for (guint i = 0; i < all->len; i++) {
    if (!gst_xpu_element_hides_objects(all->pdata[i]))
      continue;
    passed = passed ? passed : list_passed(sink);
    if (!g_ptr_array_find(passed, all->pdata[i], NULL))
      return gst_element_get_name(all->pdata[i]);
    ++*n_passed;
  }
  return NULL;
}
