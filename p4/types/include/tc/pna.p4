// PNA for Linux's P4TC, which adds functions for the fields of the socket buffer.
#ifndef __PNA_P4__
#define PARSEGATE_PNA_0_7
#define PARSEGATE_PNA_TC
#include <pna.p4>

#define SKB_READS(field, width) extern bit<width> skb_get_##field();
#define SKB_WRITES(field, width) SKB_READS(field, width) extern void skb_set_##field(in bit<width> value);
SKB_READS(from_ingress, 1)
SKB_READS(tc_at_ingress, 1)
SKB_WRITES(mark, 32)
SKB_WRITES(protocol, 16)
SKB_WRITES(queue_mapping, 16)
SKB_WRITES(tc_classid, 16)
SKB_WRITES(tc_index, 16)
SKB_WRITES(tstamp, 64)
#undef SKB_READS
#undef SKB_WRITES
extern void skb_get_meta();
extern void skb_set_meta();

#endif
