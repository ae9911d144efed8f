// The patch of the race check. It remembers who last touched each word of global memory, and which bytes of
// shared memory each block has written. The host decides what a report means: see `jobs/races/kernel_races.py`.
#ifdef __CUDACC__
#include "registers.cuh"
#endif
#include "ordering.cuh"

// A record is an access: its site, the bytes of the word that it touched, and its stamp. 0 is none.
enum { CELLS_PER_PAGE = 1024, SITE_SHIFT = STAMP_BITS + 4, RESERVED_SHARED_BYTES = 2048 };

INLINE uint32_t site_of(u64 record) { return record >> SITE_SHIFT; }
INLINE uint32_t bytes_of(u64 record) { return record >> STAMP_BITS & 15; }

struct cell_page {
    u64 write[CELLS_PER_PAGE];
    u64 value[CELLS_PER_PAGE]; // The last write's stamp again, below a hash of what it wrote.
    u64 reads[2][CELLS_PER_PAGE], atomics[2][CELLS_PER_PAGE];
};
static_assert(sizeof(cell_page) == RACE_PAGE_BYTES, "the host clears pages of this size");

struct memory_access {
    access_kind kind;
    u64 address, record;
    uint32_t size;
};

// From 1, or 0 if the table is full.
INLINE uint32_t find_site(const actor &me, u64 pc) {
    for (uint32_t probe = 0; probe < MOST_PROBES; ++probe) {
        const uint32_t index = ((scrambled(pc) >> 40) + probe) % SITE_LIMIT;
        u64 &place = state_of(me).sites[index].pc, found = fresh(place);
        if (!found) found = atomicCAS(&place, 0ull, pc);
        if (!found || found == pc) return index + 1;
    }
    raise_flag(me, TOO_MANY_SITES);
    return 0;
}

// Keeps the first of each sort of conflict between two instructions.
OUT_OF_LINE void add_report(const actor &me, const memory_access &mine, u64 other, access_kind other_kind,
                            bool is_same_value, bool is_shared = false) {
    race_state &state = state_of(me);
    const distance apart = distance_between(thread_of(other), me.thread);
    const block_state *block = block_of(me, me.thread);
    const bool follows_atomic = !block || fresh(block->used_atomic);
    const u64 key = (u64)site_of(other) << 32 | site_of(mine.record) << 8 | apart << 3 | is_shared << 2 |
                    is_same_value << 1 | follows_atomic;
    for (uint32_t probe = 0; probe < MOST_PROBES; ++probe) {
        report &place = state.reports[((scrambled(key) >> 40) + probe) % REPORT_LIMIT];
        u64 found = fresh(place.key);
        if (!found && !(found = atomicCAS(&place.key, 0ull, key))) {
            place = {key,
                     mine.address,
                     {fresh(state.sites[site_of(other) - 1].pc), fresh(state.sites[site_of(mine.record) - 1].pc)},
                     {thread_of(other), me.thread},
                     {other_kind, mine.kind},
                     me.slot,
                     mine.size,
                     (uint32_t)apart,
                     is_shared,
                     is_same_value,
                     follows_atomic};
            atomicAdd(&state.report_count, 1u);
            return;
        }
        if (found == key) return;
    }
    raise_flag(me, TOO_MANY_REPORTS);
}

INLINE bool conflicts(const actor &me, u64 other, u64 mine) {
    return bytes_of(other) & bytes_of(mine) && !is_ordered(me, other, mine);
}

// Of all readers it keeps two that are unordered and far apart, so that no later writer is close to both.
INLINE void keep_one_of_two(const actor &me, u64 &first, u64 &second, u64 mine) {
    u64 one = fresh(first);
    if (one == mine) return;
    if (!one || (!(bytes_of(one) & ~bytes_of(mine)) && is_ordered(me, one, mine))) {
        const u64 expected = one;
        if ((one = atomicCAS(&first, expected, mine)) == expected) return;
    }
    for (int attempt = 0; attempt < 4; ++attempt) {
        const u64 other = fresh(second);
        const bool is_better =
            !other || is_ordered(me, other, mine) ||
            distance_between(thread_of(one), me.thread) > distance_between(thread_of(one), thread_of(other));
        if (!is_better || atomicCAS(&second, other, mine) == other) return;
    }
}

// Each access enters itself before it looks for others, so that of two at once, one sees the other.
INLINE void check_cell(const actor &me, const memory_access &mine, page_space space, u64 index,
                       const uint32_t *value) {
    auto *page = (cell_page *)find_page(*me.h, me.slot, space, index / CELLS_PER_PAGE, RACE_PAGE_BYTES);
    if (!page) return;
    const uint32_t at = index % CELLS_PER_PAGE;
    u64 others[5] = {};
    bool is_same_value = false;
    if (mine.kind == WRITE) {
        others[0] = atomicExch(&page->write[at], mine.record);
        if (value) {
            const u64 stamp = mine.record & ((1ull << STAMP_BITS) - 1), hash = scrambled(*value) >> STAMP_BITS | 1;
            const u64 before = atomicExch(&page->value[at], hash << STAMP_BITS | stamp);
            is_same_value = !before || before >> STAMP_BITS == hash || is_ordered(me, before, stamp);
            // Writers that come at once can meet in another order here than they did above.
            if (!is_same_value && !conflicts(me, others[0], mine.record))
                others[0] = (others[0] ? others[0] : mine.record) >> STAMP_BITS << STAMP_BITS |
                            (before & ((1ull << STAMP_BITS) - 1));
            is_same_value &= bytes_of(others[0]) == 15;
        } else if (bytes_of(others[0]) == bytes_of(mine.record) && mine.size < 4) {
            others[0] = 0; // The same narrow bytes, which their own cell judges, by value too.
        }
    } else {
        u64(&kept)[2][CELLS_PER_PAGE] = mine.kind == READ ? page->reads : page->atomics;
        keep_one_of_two(me, kept[0][at], kept[1][at], mine.record);
        others[0] = fresh(page->write[at]);
    }
    for (int i = 0; i < 2; ++i) {
        if (mine.kind != READ) others[1 + i] = fresh(page->reads[i][at]);
        others[3 + i] = fresh(page->atomics[i][at]);
    }
#pragma unroll 1
    for (int i = 0; i < 5; ++i) {
        const access_kind kind = i == 0 ? WRITE : i < 3 ? READ : ATOMIC;
        // Two atomics conflict only if one's scope is its block, which the host reads from the code.
        if (kind == ATOMIC && mine.kind == ATOMIC &&
            distance_between(thread_of(others[i]), me.thread) != OTHER_BLOCK)
            continue;
        if (conflicts(me, others[i], mine.record)) add_report(me, mine, others[i], kind, i == 0 && is_same_value);
    }
}

INLINE uint32_t read_value(const void *data, uint32_t offset, uint32_t size) {
    uint32_t value = 0;
    for (uint32_t i = 0; i < size; ++i) value |= (uint32_t)((const uint8_t *)data)[offset + i] << 8 * i;
    return value;
}

// A wide load is reported without the bytes at its end that the program does not use, so any size can occur.
INLINE uint32_t used_bytes(uint32_t size) { return ~0u >> (32 - size); }

INLINE void mark_atomic(const actor &me) {
    if (block_state *block = block_of(me, me.thread)) set_bits(block->used_atomic, 1);
}

INLINE void check_global(const actor &me, u64 pc, u64 address, uint32_t size, access_kind kind, const void *data) {
    u64 stamp;
    if (!size || size > 32 || !stamp_now(me, me.thread, stamp)) return;
    if (grid_workspace() && address - grid_workspace() < 8) {
        if (kind == ATOMIC) count_grid_barrier(me);
        return;
    }
    const u64 site = find_site(me, pc);
    const bool is_narrow = size <= 2 && address % size == 0;
    const u64 used = (u64)used_bytes(size) << address % 4;
#pragma unroll 1
    for (uint32_t part = 0; site && part < (is_narrow ? 2 : (address % 4 + size + 3) / 4); ++part) {
        // A narrow access has a cell of its own size, and also meets wider ones in its word's.
        const bool is_in_wider_cell = is_narrow && part == 1, is_in_own_cell = is_narrow && part == 0;
        const uint32_t offset = is_narrow ? 0 : part * 4, width = is_in_own_cell ? size : 4;
        const u64 bytes = is_in_own_cell ? 15 : used >> offset & 15;
        const bool has_value = kind == WRITE && data && !is_in_wider_cell;
        const uint32_t value = has_value ? read_value(data, offset, width) : 0;
        if (has_value && me.h->option)
            atomicAdd(&me.launch->stored, scrambled((u64)value << 8 | (address + offset) % 256) >> 16);
        const memory_access mine = {kind, address, site << SITE_SHIFT | bytes << STAMP_BITS | stamp, size};
        const page_space space = width == 4 ? WORD_CELLS : width == 2 ? HALF_CELLS : BYTE_CELLS;
        check_cell(me, mine, space, (address + offset) / width, has_value ? &value : nullptr);
    }
    if (kind == ATOMIC) mark_atomic(me);
}

// Zeros, or by turns a huge number, a NaN and a huge negative one: fmaxf, fminf and a product with 0 each drop
// some.
INLINE void fill_shared(const actor &me, uint32_t address, uint32_t bytes) {
    for (uint32_t at = address; bytes; ++at, bytes >>= 1) {
        const uint32_t turn = (at / 4 + me.thread / block_size()) % 3;
        const uint32_t poison = turn == 0 ? 0x7f7f7f7f : turn == 1 ? 0x7fffffff : 0xfefefefe;
        if (bytes & 1) store_shared_byte(at, me.h->option == FILL_ZEROS ? 0 : poison >> at % 4 * 8 & 0xff);
    }
}

INLINE void check_shared(const actor &me, u64 pc, uint32_t address, uint32_t size, access_kind kind) {
    const uint32_t offset = address & 0xffffff; // In a cluster, the block's rank lies above it.
    const uint32_t words = (shared_memory_bytes() + RESERVED_SHARED_BYTES) / 32, block = me.thread / block_size();
    const uint32_t per_page = RACE_PAGE_BYTES / 4 / words;
    if (!size || size > 32 || !per_page || offset / 32 >= words) return;
    auto *page = (uint32_t *)find_page(*me.h, me.slot, SHARED_BITS, block / per_page, RACE_PAGE_BYTES);
    if (!page) return;
    uint32_t &written = page[block % per_page * words + offset / 32];
    const uint32_t used = used_bytes(size);
    const uint32_t missing = kind == WRITE ? 0 : used & ~(fresh(written) >> offset % 32);
    const u64 index = find_site(me, pc);
    if (index) {
        site &where = state_of(me).sites[index - 1];
        if (fresh(where.shared_end) < offset + size) atomicMax(&where.shared_end, offset + size);
        if (fresh(where.inverted_shared_start) < ~offset) atomicMax(&where.inverted_shared_start, ~offset);
    }
    if (missing && index) {
        const u64 record = index << SITE_SHIFT | (u64)me.thread << (WARP_BITS + BARRIER_BITS);
        add_report(me, {kind, offset, record, size}, record, kind, false, true);
    }
    // Of the threads that meet an unwritten byte, only the first fills it.
    if (missing && me.h->option)
        fill_shared(me, address, missing & ~(atomicOr(&written, missing << offset % 32) >> offset % 32));
    if (kind != READ) set_bits(written, used << offset % 32);
    if (kind == ATOMIC) mark_atomic(me);
}

CALLBACK on_global_access(void *h, uint64_t pc, void *address, uint32_t size, uint32_t flags, const void *data) {
    actor me;
    if (!is_prefetch(flags) && identify(h, me)) check_global(me, pc, (u64)address, size, kind_of(flags), data);
    return SANITIZER_PATCH_SUCCESS;
}

CALLBACK on_shared_access(void *h, uint64_t pc, void *address, uint32_t size, uint32_t flags, const void *) {
    actor me;
    if (identify(h, me)) check_shared(me, pc, (u64)address, size, kind_of(flags));
    return SANITIZER_PATCH_SUCCESS;
}

CALLBACK on_async_copy(void *h, uint64_t pc, void *source, uint32_t target, uint32_t size) {
    actor me;
    if (!identify(h, me)) return SANITIZER_PATCH_SUCCESS;
    if (source) check_global(me, pc, (u64)source, size, READ, nullptr);
    check_shared(me, pc, target, size, WRITE);
    return SANITIZER_PATCH_SUCCESS;
}

CALLBACK on_barrier(void *h, uint64_t, uint32_t index, uint32_t threads, uint32_t) {
    count_barrier(h, SAME_BLOCK, index || (threads && threads < block_size()) ? UNEVEN_IN_BLOCK : 0);
    return SANITIZER_PATCH_SUCCESS;
}

CALLBACK on_barrier_object(void *h, uint64_t, void *, uint32_t, uint32_t) {
    count_barrier(h, SAME_BLOCK, UNEVEN_IN_BLOCK);
    return SANITIZER_PATCH_SUCCESS;
}

CALLBACK on_cluster_barrier(void *h, uint64_t) {
    count_barrier(h, SAME_BLOCK, UNEVEN_IN_BLOCK | HAS_CLUSTER_BARRIERS);
    return SANITIZER_PATCH_SUCCESS;
}

// The host needs its site, since a barrier of the block may hide behind it.
CALLBACK on_warp_barrier(void *h, uint64_t pc, uint32_t mask) {
    actor me;
    if (identify(h, me)) find_site(me, pc);
    count_barrier(h, SAME_WARP, ~mask ? UNEVEN_IN_WARP : 0);
    return SANITIZER_PATCH_SUCCESS;
}

// A shuffle is no fence, but code that reads, reduces by shuffles and then writes in place is sound.
CALLBACK on_shuffle(void *h, uint64_t) {
    count_barrier(h, SAME_WARP, UNEVEN_IN_WARP);
    return SANITIZER_PATCH_SUCCESS;
}

// The heap hands memory from one thread to another, under a lock that no callback sees.
CALLBACK on_malloc(void *h, uint64_t, void *, uint64_t) {
    actor me;
    if (!identify(h, me)) return SANITIZER_PATCH_SUCCESS;
    raise_flag(me, USES_HEAP);
    mark_atomic(me);
    return SANITIZER_PATCH_SUCCESS;
}
