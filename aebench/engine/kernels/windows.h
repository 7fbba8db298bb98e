/* Kernels that slide a window over a series or an image. windows.py makes their calls.

   Maps lie as (position, channel, row), and a vector spans rows of the batch. All its lanes therefore share
   a position, so padding, strides, dilations and the number of axes are a matter of a table alone. The table
   is operand 1, with a line for each position of the result: that position, then the one that each tap of
   the window reads there, or -1. Sizes are (position, channel of the result, channel read, row). */

typedef int32_t __attribute__((may_alias)) Entry;
#define TAPS (STRIDE(1, 0) - 1)
#define LINE(p) ((const Entry *)AT(1) + (p) * STRIDE(1, 0))
#define POSITION(k, p) (AT(k) + (p) * STRIDE(k, 0))
#define PRESENT(k) (STRIDE(k, 0) >= 0)

/* Up to WIDTH rows of the batch, from `row` on, at the position that a line of the table is for. */
typedef struct { const Entry *line; Int row; } Column;

/* `channels` x `vectors` sums, which stay in registers. The lanes past the batch's end are read but not stored. */
INLINE void convolve_tile(const Instruction *op, float *const *bases, const Column *columns, Int first, int channels, int vectors) {
    const Int rows = op->size[3], depth = op->size[2], w_out = STRIDE(3, 0), w_in = STRIDE(3, 1);
    Vec sum[TILE][SPAN], read[SPAN];
#define EACH_VECTOR UNROLLED for (int v = 0; v < vectors; v++)
#define EACH_CHANNEL UNROLLED for (int c = 0; c < channels; c++)
    EACH_CHANNEL EACH_VECTOR sum[c][v] = splat(AT(4)[(first + c) * STRIDE(4, 0)]);
    EACH(tap, TAPS) {
        if (columns->line[1 + tap] < 0) continue;
        const float *w = AT(3) + first * w_out + tap * STRIDE(3, 2), *x[SPAN];
        EACH_VECTOR x[v] = POSITION(2, columns[v].line[1 + tap]) + columns[v].row;
        for (Int k = 0; k < depth * rows; k += rows, w += w_in) {
            EACH_VECTOR read[v] = load(x[v] + k, WIDTH);
            EACH_CHANNEL EACH_VECTOR sum[c][v] += w[c * w_out] * read[v];
        }
    }
    EACH_VECTOR {
        const Int at = *columns[v].line * STRIDE(0, 0) + first * rows + columns[v].row, n = rows - columns[v].row;
        float *out = AT(0) + at;
        if (PRESENT(5)) EACH_CHANNEL sum[c][v] += load(AT(5) + at + c * rows, WIDTH);
        if (op->option) EACH_CHANNEL sum[c][v] = larger(sum[c][v], splat(0));
        if (PRESENT(6)) EACH_CHANNEL sum[c][v] = pick(load(AT(6) + at + c * rows, WIDTH) <= 0, splat(0), sum[c][v]);
        if (n < WIDTH) EACH_CHANNEL store_first(out + c * rows, sum[c][v], n);
        else EACH_CHANNEL store(out + c * rows, sum[c][v], WIDTH);
    }
}

INLINE void convolve_columns(const Instruction *restrict op, float *const *restrict bases, const Column *columns, int vectors) {
    const Int channels = op->size[1];
    Int c = 0;
    for (; TILE == 8 && c + 8 <= channels; c += 8) convolve_tile(op, bases, columns, c, TILE, vectors);
    for (; c + 4 <= channels; c += 4) convolve_tile(op, bases, columns, c, 4, vectors);
    for (; c + 2 <= channels; c += 2) convolve_tile(op, bases, columns, c, 2, vectors);
    if (c < channels) convolve_tile(op, bases, columns, c, 1, vectors);
}

static int same_taps(const Entry *a, const Entry *b, Int taps) {
    EACH(tap, taps) if ((a[1 + tap] ^ b[1 + tap]) < 0) return 0;
    return 1;
}

/* Operands are (out, table, x, weights, bias, addend, gate), with weights (output, input, tap). With the
   option, the sum passes a ReLU. The result is 0 where the gate is not positive, as a ReLU's gradient is. */
KERNEL(convolve) {
    for (Int p = 0, row = 0; p < op->size[0];) {
        Column columns[SPAN];
        int count = 0;
        do {
            columns[count++] = (Column){LINE(p), row};
            if ((row += WIDTH) >= op->size[3]) row = 0, p++;
        } while (count < SPAN && p < op->size[0] && (row || same_taps(columns->line, LINE(p), TAPS)));
        if (count == SPAN) convolve_columns(op, bases, columns, SPAN);
        else if (count == 2) convolve_columns(op, bases, columns, 2);
        else convolve_columns(op, bases, columns, 1);
    }
}

/* Lane l of the result is the sum of the lanes of v[l]. */
INLINE Vec totals(Vec *v) {
    UNROLLED for (int half = WIDTH / 2; half; half /= 2) UNROLLED for (int l = 0; l < half; l++)
        v[l] = SHUFFLE(v[l], v[l + half], ZIP(0)) + SHUFFLE(v[l], v[l + half], ZIP(WIDTH / 2));
    return v[0];
}

/* Where a tap's result and what it reads lie, at several positions. */
enum { BLOCK = 96, BREADTH = TILE == 8 ? 2 * SPAN : SPAN };
typedef struct { Int count, rows, result[BLOCK], read[BLOCK], out_stride, in_stride; } Pairs;

INLINE void correlate_tile(const Pairs *pairs, float *out, const float *g, const float *x, int outputs, int inputs) {
    const Int rows = pairs->rows;
    Vec sum[2 * 16] = {0}, left[4], right;
#define PRODUCTS(n) {                                                                                    \
    UNROLLED for (int o = 0; o < outputs; o++) left[o] = load(a + o * rows, n);                          \
    UNROLLED for (int i = 0; i < inputs; i++) {                                                          \
        right = load(b + i * rows, n);                                                                   \
        UNROLLED for (int o = 0; o < outputs; o++) sum[i * outputs + o] += left[o] * right;              \
    }                                                                                                    \
}
    EACH(p, pairs->count) {
        const float *a = g + pairs->result[p], *b = x + pairs->read[p];
        for (const float *stop = a + rows - WIDTH; a <= stop; a += WIDTH, b += WIDTH) PRODUCTS(WIDTH)
        if (rows % WIDTH) PRODUCTS(rows % WIDTH)
    }
    UNROLLED for (int k = 0; k < outputs * inputs; k += WIDTH) {
        const Vec found = totals(sum + k);
        UNROLLED for (int l = k; l < k + WIDTH; l++)
            if (l < outputs * inputs) out[l % outputs * pairs->out_stride + l / outputs * pairs->in_stride] += found[l - k];
    }
}

INLINE void correlate_strip(const Pairs *pairs, float *out, const float *g, const float *x, int outputs, Int inputs) {
    Int i = 0;
#define TILES(n) for (; i + n <= inputs; i += n) correlate_tile(pairs, out + i * pairs->in_stride, g, x + i * pairs->rows, outputs, n);
    TILES(BREADTH) TILES(2) TILES(1)
}

/* Adds the gradient of a convolution's weights to operand 0. Operands 2 and 3 are what the convolution read
   and its result's gradient. It takes a block of positions at a time, so that these stay in cache. */
KERNEL(correlate) {
    const Int outputs = op->size[1], rows = op->size[3], most = (BLOCK * WIDTH + rows - 1) / rows;
    const Int blocks = (op->size[0] - 1) / LEAST(BLOCK, most) + 1, block = (op->size[0] - 1) / blocks + 1;
    Pairs pairs = {.rows = rows, .out_stride = STRIDE(0, 0), .in_stride = STRIDE(0, 1)};
    for (Int first = 0; first < op->size[0]; first += block) EACH(tap, TAPS) {
        pairs.count = 0;
        for (Int p = first; p < LEAST(first + block, op->size[0]); p++) {
            pairs.result[pairs.count] = LINE(p)[0] * STRIDE(3, 0);
            pairs.read[pairs.count] = LINE(p)[1 + tap] * STRIDE(2, 0);
            pairs.count += LINE(p)[1 + tap] >= 0;
        }
        float *out = AT(0) + tap * STRIDE(0, 2);
        Int o = 0;
#define STRIPS(n) for (; o + n <= outputs; o += n) correlate_strip(&pairs, out + o * STRIDE(0, 0), AT(3) + o * rows, AT(2), n, op->size[2]);
        if (pairs.count) { STRIPS(4) STRIPS(1) }
    }
}

/* The other kernels treat all channels alike, so a position is one run of floats. */
#define ALONG(...) {                                                                                     \
    const Int length = op->size[1] * op->size[3];                                                        \
    Int l = 0;                                                                                           \
    for (const Int n = WIDTH; l + n <= length; l += n) { __VA_ARGS__; }                                  \
    for (const Int n = length - l; l < length; l += n) { __VA_ARGS__; }                                  \
}

/* Sums `term`, in which x is what a tap reads of operand 2, over the taps. */
#define SUM_OF_TAPS(preparation, term) EACH(p, op->size[0]) {                                            \
    float *out = POSITION(0, *LINE(p));                                                                  \
    int begun = 0;                                                                                       \
    EACH(tap, TAPS) {                                                                                    \
        const Int source = LINE(p)[1 + tap];                                                             \
        if (source < 0) continue;                                                                        \
        const float *x = POSITION(2, source);                                                            \
        preparation;                                                                                     \
        if (begun++) ALONG(store(out + l, load(out + l, n) + term, n))                                   \
        else ALONG(store(out + l, term, n))                                                              \
    }                                                                                                    \
    if (!begun) ALONG(store(out + l, splat(0), n))                                                       \
}

/* A weighted sum of positions. Operand 3 has a weight for each tap of each line of the table. */
KERNEL(mix) { SUM_OF_TAPS(const float weight = POSITION(3, p)[tap], weight * load(x + l, n)) }

/* The gradient of `max_pool`, from that of its result and the positions that it chose (operand 3). */
KERNEL(unpool) {
    SUM_OF_TAPS(const float *chosen = POSITION(3, source); const float here = *LINE(p),
                pick(load(chosen + l, n) == here, load(x + l, n), splat(0)))
}

/* Operand 3 gets the positions of the maxima. As in torch, the first of equals wins, or else the last NaN. */
KERNEL(max_pool) {
    EACH(p, op->size[0]) {
        float *out = POSITION(0, *LINE(p)), *chosen = POSITION(3, *LINE(p));
        int begun = 0;
        EACH(tap, TAPS) {
            const Int source = LINE(p)[1 + tap];
            if (source < 0) continue;
            const float *x = POSITION(2, source);
            const Vec here = splat(source);
            if (!begun++) ALONG(store(out + l, load(x + l, n), n), store(chosen + l, here, n))
            else ALONG(
                const Vec value = load(x + l, n), best = load(out + l, n);
                const Bits better = (value > best) | (value != value);
                store(out + l, pick(better, value, best), n);
                store(chosen + l, pick(better, here, load(chosen + l, n)), n))
        }
        if (!begun) ALONG(store(out + l, splat(-INFINITY), n), store(chosen + l, splat(-1), n))
    }
}
