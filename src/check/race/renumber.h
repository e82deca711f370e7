// A short way from one block's order to the next's, for blocks that only compute, load and store.
#pragma once
#include "check/race/happens.h"

// Whether nothing has happened to it since block_order_begin, but for its warps' stores and exits.
static inline bool block_order_is_blank(const BlockOrder *block_order) {
    return !(block_order->clock | block_order->informed | block_order->muted | block_order->raced |
             block_order->released | block_order->polled | block_order->fenced_near);
}

// Ends a blank one and begins it again.
static inline void block_order_renumber(BlockOrder *block_order, u32 number) {
    u32 first = number << block_order->detector->warp_shift, count = block_order->warp_count;
    block_order->number = number;
    for (WarpOrder *warp_order = block_order->warps; count--; warp_order++) {
        warp_order->number = first++;
        warp_order->live = warp_order->members;
        memset((void *)warp_order->own_writes, 0, sizeof warp_order->own_writes);
    }
}
