/* Runs a recorded step, a member at a time. program.py writes the structures below. */

#include "vector.h"

/* Where a tensor lies. Strides and offsets count floats. `index` maps members to the rows that they share. */
typedef struct { float *base; const Int *index; Int member_stride, step_stride; } Source;
typedef struct { Int source, offset, stride[4]; } Operand;
typedef struct { Int code, option, size[4]; Operand operand[9]; } Instruction;
typedef struct { double adam, momentum, beta2, epsilon, decay; } Optimizer;
typedef int32_t __attribute__((may_alias)) Entry; /* of a table that lies among floats */

#define AT(k) (bases[op->operand[k].source] + op->operand[k].offset)
#define STRIDE(k, axis) op->operand[k].stride[axis]
#define KERNEL(name) static void name(const Instruction *op, float *const *bases)
#define EACH(i, count) for (Int i = 0, i##_end = (count); i < i##_end; i++)

/* Elementwise kernels. Along the last axis the result is contiguous, and an input is that or constant. */
#define MAPS(X)                                                                                          \
    X(copy, 1, a) X(add, 2, a + b) X(sub, 2, a - b) X(mul, 2, a * b) X(div, 2, a / b)                    \
    X(muladd, 3, a * b + c) X(maximum, 2, larger(a, b)) X(minimum, 2, smaller(a, b))                     \
    X(lt, 2, truth(a < b)) X(le, 2, truth(a <= b)) X(eq, 2, truth(a == b)) X(ne, 2, truth(a != b))       \
    X(where, 3, pick(a != 0, b, c)) X(above, 3, pick(a <= b, splat(0), c))                               \
    X(abs, 1, magnitude(a)) X(sign, 1, truth(a > 0) - truth(a < 0)) X(round, 1, nearest(a))              \
    X(sqrt, 1, root(a)) X(exp, 1, exp_less(a, 0)) X(expm1, 1, exp_less(a, 1)) X(log, 1, logarithm(a))    \
    X(sigmoid, 1, 1 / (1 + exp_less(-a, 0))) X(tanh, 1, hyperbolic_tangent(a)) X(ndtr, 1, normal_below(a))

#define ROW(k) (AT(k) + i * STRIDE(k, 0) + j * STRIDE(k, 1))
#define INPUT(k, inputs, n) (k > inputs ? splat(0) : moves[k] ? load(p[k] + l, n) : splat(*p[k]))
#define LANES(inputs, formula, n) {                                                                      \
    __attribute__((unused)) Vec a = INPUT(1, inputs, n), b = INPUT(2, inputs, n), c = INPUT(3, inputs, n); \
    store(p[0] + l, formula, n);                                                                         \
}
#define MAP(name, inputs, formula) KERNEL(map_##name) {                                                  \
    const Int n = op->size[3], moves[] = {1, STRIDE(1, 3), STRIDE(2, 3), STRIDE(3, 3)};                  \
    const Int next[] = {STRIDE(0, 2), STRIDE(1, 2), STRIDE(2, 2), STRIDE(3, 2)};                         \
    EACH(i, op->size[0]) EACH(j, op->size[1]) {                                                          \
        float *p[] = {ROW(0), ROW(1), ROW(2), ROW(3)};                                                   \
        EACH(row, op->size[2]) {                                                                         \
            Int l = 0;                                                                                   \
            for (; l + WIDTH <= n; l += WIDTH) LANES(inputs, formula, WIDTH)                             \
            if (l < n) LANES(inputs, formula, n - l)                                                     \
            UNROLLED for (int k = 0; k <= inputs; k++) p[k] += next[k];                                  \
        }                                                                                                \
    }                                                                                                    \
}
MAPS(MAP)

/* These fold the last axis of operand 2 into operand 0, which already holds a value. */
INLINE Vec plus(Vec a, Vec b) { return a + b; }
#define FOLDS(X) X(add, plus, 0) X(maximum, larger, -INFINITY) X(minimum, smaller, INFINITY)
#define FOLD(name, join, neutral) KERNEL(fold_##name) {                                                  \
    const Int n = op->size[3], whole = n - n % WIDTH;                                                    \
    Vec lane;                                                                                            \
    for (int l = 0; l < WIDTH; l++) lane[l] = l;                                                         \
    EACH(i, op->size[0]) EACH(j, op->size[1]) EACH(row, op->size[2]) {                                   \
        float *out = ROW(0) + row * STRIDE(0, 2), *x = ROW(2) + row * STRIDE(2, 2);                      \
        Vec all = splat(neutral);                                                                        \
        if (whole < n) all = pick(lane < (float)(n - whole), load(x + whole, n - whole), all);           \
        for (Int l = 0; l < whole; l += WIDTH) all = join(all, load(x + l, WIDTH));                      \
        UNROLLED for (int half = 1; half < WIDTH; half *= 2)                                             \
            all = join(SHUFFLE(all, all, ZIP(0)), SHUFFLE(all, all, ZIP(WIDTH / 2)));                    \
        *out = join(all, splat(*out))[0];                                                                \
    }                                                                                                    \
}
FOLDS(FOLD)

/* A block of at most WIDTH x WIDTH. Interleaving its upper and lower half log2(WIDTH) times transposes it. */
INLINE void turn(float *out, Int out_stride, const float *x, Int x_stride, Int rows, Int columns) {
    Vec v[WIDTH], zipped[WIDTH];
    UNROLLED for (int l = 0; l < WIDTH; l++) v[l] = l < columns ? load(x + l * x_stride, rows) : splat(0);
    UNROLLED for (int half = 1; half < WIDTH; half *= 2) {
        UNROLLED for (int l = 0; l < WIDTH / 2; l++) {
            zipped[2 * l] = SHUFFLE(v[l], v[l + WIDTH / 2], ZIP(0));
            zipped[2 * l + 1] = SHUFFLE(v[l], v[l + WIDTH / 2], ZIP(WIDTH / 2));
        }
        UNROLLED for (int l = 0; l < WIDTH; l++) v[l] = zipped[l];
    }
    UNROLLED for (int l = 0; l < WIDTH; l++) if (l < rows) store(out + l * out_stride, v[l], columns);
}

/* The first block of a matrix with so many rows and columns. */
static void turn_part(float *out, Int out_stride, const float *x, Int x_stride, Int rows, Int columns) {
    if (rows >= WIDTH && columns >= WIDTH) turn(out, out_stride, x, x_stride, WIDTH, WIDTH);
    else turn(out, out_stride, x, x_stride, LEAST(WIDTH, rows), LEAST(WIDTH, columns));
}

/* A copy between any two layouts. */
KERNEL(rearrange) {
    const Int rows = op->size[2], columns = op->size[3], to = STRIDE(0, 2), from = STRIDE(1, 3);
    EACH(i, op->size[0]) EACH(j, op->size[1]) {
        float *out = ROW(0), *x = ROW(1);
        if (STRIDE(0, 3) != 1 || STRIDE(1, 2) != 1 || rows < 4 || columns < 4) {
            EACH(r, rows) EACH(c, columns) out[r * to + c * STRIDE(0, 3)] = x[r * STRIDE(1, 2) + c * from];
            continue;
        }
        for (Int r = 0; r < rows; r += WIDTH) for (Int c = 0; c < columns; c += WIDTH)
            turn_part(out + r * to + c, to, x + c * from + r, from, rows - r, columns - c);
    }
}

/* out = a b + c, where c may be null. The rows of b, c and out are contiguous. */
typedef struct { float *out; const float *a, *b, *c; Int out_row, a_row, a_column, b_row, c_row, depth; } Product;

/* `rows` x `vectors` sums, which stay in registers. The last vector has n lanes. */
INLINE void tile(const Product *p, Int i, Int j, int rows, int vectors, Int n) {
    const Int a_row = p->a_row, a_column = p->a_column, b_row = p->b_row, out_row = p->out_row;
    const float *a = p->a + i * a_row, *b = p->b + j;
    float *out = p->out + i * out_row + j;
    Vec sum[TILE][2], line[2];
#define EACH_SUM UNROLLED for (int r = 0; r < rows; r++) UNROLLED for (int v = 0; v < vectors; v++)
#define FILLED (v == vectors - 1 ? n : WIDTH)
    EACH_SUM sum[r][v] = splat(0);
    for (Int k = p->depth; k > 0; k--, a += a_column, b += b_row) {
        UNROLLED for (int v = 0; v < vectors; v++) line[v] = load(b + v * WIDTH, FILLED);
        EACH_SUM sum[r][v] += a[r * a_row] * line[v];
    }
    if (p->c) EACH_SUM sum[r][v] += load(p->c + (i + r) * p->c_row + j + v * WIDTH, FILLED);
    EACH_SUM store(out + r * out_row + v * WIDTH, sum[r][v], FILLED);
}

INLINE void strip(const Product *p, Int i, Int stop, Int j, int vectors, Int n) {
    for (; i + TILE <= stop; i += TILE) tile(p, i, j, TILE, vectors, n);
    for (; i + 4 <= stop; i += 4) tile(p, i, j, 4, vectors, n);
    for (; i + 2 <= stop; i += 2) tile(p, i, j, 2, vectors, n);
    if (i < stop) tile(p, i, j, 1, vectors, n);
}

static void multiply(const Product *p, Int rows, Int columns) {
    for (Int i = 0; i < rows; i += 16 * TILE) { /* so that these rows of a stay in cache */
        Int stop = LEAST(rows, i + 16 * TILE), j = 0;
        for (; j + 2 * WIDTH <= columns; j += 2 * WIDTH) strip(p, i, stop, j, 2, WIDTH);
        if (columns - j > WIDTH) strip(p, i, stop, j, 2, (columns - j) % WIDTH);
        else if (columns - j == WIDTH) strip(p, i, stop, j, 1, WIDTH);
        else if (j < columns) strip(p, i, stop, j, 1, (columns - j) % WIDTH);
    }
}

/* Sizes are (batch, row, column, depth), and operands (out, a, b, c). A negative stride marks an absent c. */
INLINE Product product_at(const Instruction *op, float *const *bases, Int i, Int j) {
    return (Product){ROW(0), ROW(1), AT(2) + i * STRIDE(2, 0), STRIDE(3, 0) < 0 ? NULL : ROW(3), STRIDE(0, 1),
                     STRIDE(1, 1), STRIDE(1, 2), STRIDE(2, 1), STRIDE(3, 1), op->size[3]};
}

KERNEL(product) {
    EACH(i, op->size[0]) {
        Product p = product_at(op, bases, i, 0);
        multiply(&p, op->size[1], op->size[2]);
    }
}

typedef struct { int adam; float momentum, beta2, rest1, rest2, epsilon, kept, rate; } Update;

INLINE void update(const Update u, float *w, float *m, float *v, const float *gradient, Int n) {
    Vec g = load(gradient, n), first = u.momentum * load(m, n) + u.rest1 * g, change = u.rate * first;
    store(m, first, n);
    if (u.adam) {
        Vec second = u.beta2 * load(v, n) + u.rest2 * g * g;
        store(v, second, n);
        change /= root(second) + u.epsilon;
    }
    store(w, u.kept * load(w, n) - change, n);
}

/* An optimizer's step on operands 6 to 8: weights and moments. Operand 0 is the gradient or, where that is
   a product, room for TILE of its rows, which are used up while they are in L1. Operand 4 scales the rate,
   and operand 5 counts the steps of these weights. */
static void descend(const Instruction *op, float *const *bases, const Update u) {
    const Int rows = op->size[1], columns = op->size[2];
    for (Int row = 0; row < rows; row += TILE) {
        const Int count = LEAST(TILE, rows - row), n = count * columns;
        float *g = AT(0), *w = AT(6) + row * columns, *m = AT(7) + row * columns, *v = AT(8) + row * columns;
        if (op->size[3]) {
            Product p = product_at(op, bases, 0, row);
            p.out = g;
            multiply(&p, count, columns);
        }
        Int l = 0;
        for (; l + WIDTH <= n; l += WIDTH) update(u, w + l, m + l, v + l, g + l, WIDTH);
        if (l < n) update(u, w + l, m + l, v + l, g + l, n - l);
    }
}

/* Adam's corrections for the t-th step are moved into the rate and epsilon. */
static Update update_at(const Optimizer *o, double rate, double t) {
    if (!o->adam) return (Update){0, o->momentum, 0, 1, 0, 0, 1, rate};
    double spread = sqrt(1 - pow(o->beta2, t)), corrected = rate * spread / (1 - pow(o->momentum, t));
    return (Update){1, o->momentum, o->beta2, 1 - o->momentum, 1 - o->beta2, o->epsilon * spread, 1 - rate * o->decay, corrected};
}

/* Gauss-Jordan elimination with row pivots, in place on (batch, n, n + right sides). */
KERNEL(solve) {
    const Int n = op->size[1], width = op->size[2];
    EACH(batch, op->size[0]) EACH(k, n) {
        float *x = AT(0) + batch * n * width, *pivot = x + k * width, *best = pivot;
        for (Int r = k + 1; r < n; r++) if (fabsf(x[r * width + k]) > fabsf(best[k])) best = x + r * width;
        const float lead = best[k];
        for (Int l = 0; l < width; l += WIDTH) {
            Vec chosen = load(best + l, width - l) / lead;
            store(best + l, load(pivot + l, width - l), width - l);
            store(pivot + l, chosen, width - l);
        }
        EACH(r, n) {
            float *row = x + r * width, factor = row[k];
            for (Int l = 0; l < width && r != k; l += WIDTH)
                store(row + l, load(row + l, width - l) - factor * load(pivot + l, width - l), width - l);
        }
    }
}

/* The pixels and weights that interpolate along an axis at `at`, from -1 to 1. Edges continue flat. */
INLINE int taps(Vec at, Int size, int cubic, Bits pixel[4], Vec weight[4]) {
    const int count = size == 1 ? 1 : cubic ? 4 : 2;
    at = smaller(larger((at + 1) / 2 * (float)(size - 1), splat(-2)), splat(size + 1));
    Vec below = nearest(at) - truth(nearest(at) > at), t = at - below;
    for (int k = 0; k < count; k++) {
        Vec p = below + (float)(k - cubic), d = magnitude(t - (float)(k - cubic));
        pixel[k] = __builtin_convertvector(pick(p > 0, smaller(p, splat(size - 1)), splat(0)), Bits);
        Vec keys = k == 1 || k == 2 ? (1.25f * d - 2.25f) * d * d + 1 : ((-0.75f * d + 3.75f) * d - 6) * d + 3;
        weight[k] = size == 1 ? 1 + 0 * t : cubic ? keys : 1 - d;
    }
    return count;
}

/* torch's grid_sample. Operands are (out, image, x, y), and sizes (batch, channel, point, height). */
KERNEL(sample) {
    const Int points = op->size[2], width = STRIDE(1, 2);
    EACH(i, op->size[0]) for (Int l = 0; l < points; l += WIDTH) {
        Bits column[4], row[4];
        Vec across[4], down[4];
        int columns = taps(load(AT(2) + i * STRIDE(2, 0) + l, points - l), width, op->option, column, across);
        int rows = taps(load(AT(3) + i * STRIDE(3, 0) + l, points - l), op->size[3], op->option, row, down);
        EACH(j, op->size[1]) {
            const float *image = ROW(1);
            Vec sum = splat(0), value = sum;
            EACH(r, rows) EACH(c, columns) {
                Bits pixel = row[r] * (int32_t)width + column[c];
                UNROLLED for (int lane = 0; lane < WIDTH; lane++) value[lane] = image[pixel[lane]];
                sum += down[r] * across[c] * value;
            }
            store(ROW(0) + l, sum, points - l);
        }
    }
}

/* Operand 1 holds places on an axis that operand 3 gives the stride and the length of. */
#define INDEXED(name, action) KERNEL(name) {                                                             \
    const Int stride = ((const Entry *)AT(3))[0], n = op->size[3];                                       \
    const Int next[] = {STRIDE(0, 3), STRIDE(1, 3), STRIDE(2, 3)};                                       \
    const float length = ((const Entry *)AT(3))[1];                                                      \
    EACH(i, op->size[0]) EACH(j, op->size[1]) EACH(row, op->size[2]) {                                   \
        float *out = ROW(0) + row * STRIDE(0, 2), *index = ROW(1) + row * STRIDE(1, 2), *x = ROW(2) + row * STRIDE(2, 2); \
        for (Int l = 0; l < n; l++, out += next[0], index += next[1], x += next[2]) {                    \
            const int inside = *index >= 0 && *index < length;                                           \
            action;                                                                                      \
        }                                                                                                \
    }                                                                                                    \
}
INDEXED(gather, *out = inside ? x[(Int)*index * stride] : NAN)
INDEXED(scatter, if (inside) out[(Int)*index * stride] = *x)
INDEXED(scatter_add, if (inside) out[(Int)*index * stride] += *x)

#include "windows.h"

#define OTHERS(X) X(rearrange) X(product) X(solve) X(sample) X(gather) X(scatter) X(scatter_add) \
    X(convolve) X(correlate) X(mix) X(max_pool) X(unpool)
#define MAP_NAME(name, ...) " " #name
#define FOLD_NAME(name, ...) " fold_" #name
#define MAP_ENTRY(name, ...) map_##name,
#define FOLD_ENTRY(name, ...) fold_##name,
#define ENTRY(name) name,
enum { DESCEND, TORCH };
static void (*const kernels[])(const Instruction *, float *const *) = {0, 0, MAPS(MAP_ENTRY) FOLDS(FOLD_ENTRY) OTHERS(ENTRY)};

/* An instruction's code is its place in this list. */
const char *names(void) { return "descend torch" MAPS(MAP_NAME) FOLDS(FOLD_NAME) OTHERS(MAP_NAME); }

/* Members `first` to `stop` each take all `steps`. Source 0 is the arena. It gives 0 if `in_torch` failed. */
int replay(const Instruction *program, Int length, const Source *sources, Int count, float *arena, Int first, Int stop,
           Int steps, const Optimizer *optimizer, const double *rates, Int (*in_torch)(Int)) {
    float *bases[count];
    int sound = 1;
#ifdef __SSE2__
    const unsigned modes = _mm_getcsr();
    _mm_setcsr(modes | 0x8040); /* dead units' moments decay into denormals, which are slow: flush them */
#endif
    bases[0] = arena;
    for (Int member = first; member < stop && sound; member++) EACH(step, steps) {
        Update u = {0};
        float scale = 0, taken = 0; /* that `u` was made for */
        for (Int k = 1; k < count; k++) {
            const Source *s = sources + k;
            bases[k] = s->base + (s->index ? s->index[member] : member) * s->member_stride + step * s->step_stride;
        }
        for (const Instruction *op = program; op < program + length && sound; op++) {
            if (op->code == DESCEND) {
                if (++*AT(5) != taken || *AT(4) != scale) {
                    scale = *AT(4), taken = *AT(5);
                    u = update_at(optimizer, rates[member] * scale, taken);
                }
                descend(op, bases, u);
            } else if (op->code == TORCH) sound = in_torch(op - program) == op - program + 1;
            else kernels[op->code](op, bases);
        }
    }
#ifdef __SSE2__
    _mm_setcsr(modes);
#endif
    return sound;
}
