/* Kernels that slide a window over a series or an image. windows.py makes their calls.

   Maps lie as (position, channel, row), and a vector spans rows of the batch. All its lanes therefore share
   a position, so padding, strides, dilations and the number of axes are a matter of a table alone. The table
   is operand 1, with a line for each position of the result: that position, then the one that each tap of
   the window reads there, or -1. Sizes are (position, channel of the result, channel read, row). */

#define TAPS (STRIDE(1, 0) - 1)
#define LINE(p) ((const Entry *)AT(1) + (p) * STRIDE(1, 0))
#define POSITION(k, p) (AT(k) + (p) * STRIDE(k, 0))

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
        const Int n = rows - columns[v].row;
        float *out = POSITION(0, *columns[v].line) + first * rows + columns[v].row;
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

/* Operands are (out, table, x, weights, bias), with weights (output, input, tap). */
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

/* The gradient of the weights sums over the batch, so here a vector spans channels. A panel holds some channels
   of operand 3, transposed, for `rows` rows from `row` on at a few positions. It fits in L1. */
enum { PANEL = 128, HEIGHT = TILE == 8 ? 9 : TILE, BREADTH = TILE == 8 ? 3 : 2 };
typedef struct { Int first, stop, row, rows, channel, channels; Vec values[PANEL * BREADTH]; } Panel;

/* `height` x `vectors` sums. Each line of them is for a tap and a channel of operand 2, from the given ones on. */
INLINE void correlate_tile(const Instruction *op, float *const *bases, const Panel *panel, Int tap, Int channel, int height, int vectors) {
    static const float zeros[PANEL];
    const Int rows = panel->rows, lanes = panel->channels - (vectors - 1) * WIDTH;
    Int taps[HEIGHT], shifts[HEIGHT];
    float *out[HEIGHT], spare[BREADTH * WIDTH] = {0};
    Vec sum[HEIGHT][BREADTH];
#define EACH_LINE UNROLLED for (int h = 0; h < height; h++)
    EACH_LINE {
        out[h] = tap < TAPS ? AT(0) + panel->channel + channel * STRIDE(0, 1) + tap * STRIDE(0, 2) : spare;
        taps[h] = 1 + LEAST(tap, TAPS - 1), shifts[h] = channel * op->size[3] + panel->row;
        if (++channel == op->size[2]) channel = 0, tap++;
        EACH_VECTOR sum[h][v] = splat(0);
    }
    for (Int p = panel->first; p < panel->stop; p++) {
        const Vec *g = panel->values + (p - panel->first) * rows * vectors;
        const float *x[HEIGHT];
        Int all_outside = -1;
        EACH_LINE {
            const Int source = LINE(p)[taps[h]];
            x[h] = source < 0 ? zeros : POSITION(2, source) + shifts[h];
            all_outside &= source;
        }
        if (all_outside >= 0) for (Int r = 0; r < rows; r++, g += vectors) EACH_LINE EACH_VECTOR sum[h][v] += x[h][r] * g[v];
    }
    EACH_LINE EACH_VECTOR {
        const Int n = v == vectors - 1 ? lanes : WIDTH;
        store(out[h] + v * WIDTH, load(out[h] + v * WIDTH, n) + sum[h][v], n);
    }
}

INLINE void correlate_panel(const Instruction *restrict op, float *const *restrict bases, Panel *panel, int vectors) {
    const Int batch = op->size[3], rows = panel->rows, lines = TAPS * op->size[2];
    for (Int p = panel->first; p < panel->stop; p++) for (Int r = 0; r < rows; r += WIDTH) EACH(v, vectors) {
        float *to = (float *)(panel->values + ((p - panel->first) * rows + r) * vectors + v);
        const float *from = POSITION(3, *LINE(p)) + (panel->channel + v * WIDTH) * batch + panel->row + r;
        turn_part(to, vectors * WIDTH, from, batch, rows - r, panel->channels - v * WIDTH);
    }
    const int lower = lines % (HEIGHT - 1) == 0 || (lines - 1) / (HEIGHT - 1) == (lines - 1) / HEIGHT;
    for (Int line = 0; line < lines; line += HEIGHT - lower) {
        if (lower) correlate_tile(op, bases, panel, line / op->size[2], line % op->size[2], HEIGHT - 1, vectors);
        else correlate_tile(op, bases, panel, line / op->size[2], line % op->size[2], HEIGHT, vectors);
    }
}

/* Adds to operand 0, at (c, d, tap), the products of channel c of operand 3 with channel d of what the tap reads
   of operand 2. Its first axis is contiguous. */
KERNEL(correlate) {
    const Int together = op->size[3] < PANEL ? PANEL / op->size[3] : 1;
    Panel p;
    for (p.first = 0; p.first < op->size[0]; p.first += together) for (p.row = 0; p.row < op->size[3]; p.row += PANEL) {
        p.stop = LEAST(op->size[0], p.first + together), p.rows = LEAST(PANEL, op->size[3] - p.row);
        for (p.channel = 0; p.channel < op->size[1]; p.channel += p.channels) {
            const Int left = (op->size[1] - p.channel - 1) / WIDTH + 1, vectors = left == 4 ? 2 : LEAST(left, BREADTH);
            p.channels = LEAST(vectors * WIDTH, op->size[1] - p.channel);
            if (vectors == BREADTH) correlate_panel(op, bases, &p, BREADTH);
            else if (vectors == 2) correlate_panel(op, bases, &p, 2);
            else correlate_panel(op, bases, &p, 1);
        }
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
