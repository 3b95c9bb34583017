"""The float product of product.pxd, for processors whose adders lie idle beside their multipliers.

It rests on Winograd's identity for inner products,

    x0 * w0 + x1 * w1 = (x0 + w1) * (x1 + w0) - x0 * x1 - w0 * w1,

whose last two terms are summed only once for each pixel and each channel. A step takes three
inputs: two that way, and one plainly. So two multiplies and two adds replace three multiplies.

Adding x to w loses the bits of the smaller one, so both are first scaled to like sizes, by powers
of two. `nnfw/backend/cpu/crossed.py` does that for the weights, and `prepare` for each pixel.

Each segment of a patch is cut into thirds, and those into pieces of a vector. A step takes the same
lane from each third of a piece.

    A prepared tile: its Terms, then [piece][third][pixel], of vectors.
    A panel: the channels' scales, their sums of w0 * w1, then [step][third][channel].
"""

from cpython.pycapsule cimport PyCapsule_New

from nnfw._kernels.simd.elements cimport *
from nnfw._kernels.simd.epilogue cimport *
from nnfw._kernels.simd.maths cimport MAXIMUM_NUMBER, SUM, fold_lanes, magnitude
from nnfw._kernels.simd.product cimport *
from nnfw._kernels.simd.simd cimport *

cdef enum:
    ROWS = 8
    THIRD_BYTES = ROWS * VECTOR_BYTES
    PIECE_BYTES = 3 * THIRD_BYTES
    EXPONENT = 0x7f800000


cdef struct Terms:
    float[ROWS] scales
    float[ROWS] crossings  # the sums of x0 * x1


cdef inline Py_ssize_t third_of(const Product* p) noexcept nogil:
    """In floats."""
    return (p.length // 4 + 2) // 3


cdef inline Py_ssize_t pieces_of(const Product* p) noexcept nogil:
    return p.segments * ((third_of(p) + LANES - 1) // LANES)


cdef inline Py_ssize_t next_rows(Py_ssize_t count) noexcept nogil:
    """Several tiles that are one pixel short are faster than one that is nearly empty."""
    return ROWS - 1 if count >= (ROWS - 1) * (ROWS - count % ROWS) and count % ROWS else min(
        count, ROWS
    )


cdef void prepare(Product p, Py_ssize_t count, char* tile) noexcept nogil:
    """`p.weights` are the inputs' scales, as [piece][third]."""
    cdef Py_ssize_t pieces = pieces_of(&p), rows, r
    cdef Terms* terms
    cdef const char* pixel
    while count:
        terms, rows, tile = <Terms*>tile, next_rows(count), tile + sizeof(Terms)
        for r in range(rows):
            take_pixels(1, &p.pixels, &pixel)
            terms.scales[r] = gather_pixel(tile + r * VECTOR_BYTES, pixel, &p)
        for r in range(rows):
            terms.crossings[r] = scale_pixel(tile + r * VECTOR_BYTES, pieces, terms.scales[r])
        tile, count = tile + pieces * PIECE_BYTES, count - rows


cdef inline float gather_pixel(char* target, const char* pixel, const Product* p) noexcept nogil:
    """Returns the power of two at or below its largest magnitude."""
    cdef Py_ssize_t third = third_of(p), short_by = 3 * third - p.length // 4, segment, left
    cdef Py_ssize_t missing
    cdef const char* scales = p.weights
    cdef const char* source
    cdef vec[3] x
    cdef vec largest = splat(0)
    cdef int t
    for segment in range(p.segments):
        source, left = pixel + p.offsets[segment], third
        while left > 0:
            for t in range(3):
                if likely(left >= LANES + short_by):
                    x[t] = load(source + 4 * t * third)
                else:
                    missing = max(short_by - (2 - t) * third, 0)
                    x[t] = load_words(source + 4 * t * third, left - missing)
                x[t] = mul(x[t], load(scales + t * VECTOR_BYTES))
                store(target + t * THIRD_BYTES, x[t])
            x[0] = number_at_least(magnitude(x[0]), magnitude(x[1]))
            largest = number_at_least(number_at_least(magnitude(x[2]), x[0]), largest)
            source, left = source + VECTOR_BYTES, left - LANES
            target, scales = target + PIECE_BYTES, scales + 3 * VECTOR_BYTES
    return first_f32(bit_and(fold_lanes(MAXIMUM_NUMBER, largest), splat_i32(EXPONENT)))


cdef inline float scale_pixel(char* values, Py_ssize_t pieces, float scale) noexcept nogil:
    """Multiplies by 2 / scale, which is a normal number for any scale. Returns the crossing."""
    cdef vec factor = sub_i32(splat_i32(EXPONENT), at_least(splat(scale), splat(2.0 ** -126)))
    cdef vec total = splat(0)
    cdef vec[3] x
    cdef Py_ssize_t _piece
    cdef int t
    for _piece in range(pieces):
        for t in range(3):
            x[t] = mul(load(values + t * THIRD_BYTES), factor)
            store(values + t * THIRD_BYTES, x[t])
        total, values = fma(x[0], x[1], total), values + PIECE_BYTES
    return first_f32(fold_lanes(SUM, total))


cdef void multiply(Form form, Product* shared, Py_ssize_t count) noexcept nogil:
    cdef Product p = shared[0]  # copies, which no store can be taken to change
    cdef Epilogue epilogue = p.epilogue[0]
    cdef Py_ssize_t rows
    p.epilogue = &epilogue
    p.upcoming_step = min(64, 3 * 2 * VECTOR_BYTES // ((count + ROWS - 1) // ROWS) + 1)
    while count:
        rows = next_rows(count)
        (multiply_wide if p.to.channels > LANES else multiply_narrow)(&p, rows)
        count -= rows


cdef void multiply_wide(Product* p, Py_ssize_t count) noexcept nogil:
    multiply_rows(2, p, count)


cdef void multiply_narrow(Product* p, Py_ssize_t count) noexcept nogil:
    multiply_rows(1, p, count)


cdef inline void multiply_rows(int vectors, Product* p, Py_ssize_t count) noexcept nogil:
    cdef int rows
    for rows in range(1, ROWS + 1):
        if rows == count:
            multiply_tile(rows, vectors, p)


cdef inline void multiply_tile(int rows, int vectors, Product* p) noexcept nogil:
    cdef const Terms* terms = <const Terms*>p.prepared
    cdef const char* piece = p.prepared + sizeof(Terms)
    cdef const char* weights = p.weights + 2 * vectors * VECTOR_BYTES
    cdef const char* upcoming = p.upcoming
    cdef Py_ssize_t third = third_of(p), left = third, pieces = pieces_of(p), k, end
    cdef vec[2 * ROWS] sums
    cdef vec scale
    cdef int r, v
    for r in range(rows):
        for v in range(vectors):
            sums[r * vectors + v] = sub(
                load(p.weights + (vectors + v) * VECTOR_BYTES), splat(terms.crossings[r])
            )
    while True:  # tested at the end: gcc copies the sums around loops that may not run
        k, end = 0, 4 * min(left, LANES)
        while True:
            prefetch(upcoming)
            prefetch_near(piece + PIECE_BYTES + 3 * ROWS * k)
            prefetch_near(piece + PIECE_BYTES + 3 * ROWS * k + 64)
            add_step(rows, vectors, sums, piece + k, weights)
            upcoming, weights = upcoming + p.upcoming_step, weights + 3 * vectors * VECTOR_BYTES
            k += 4
            if k == end:
                break
        piece, pieces = piece + PIECE_BYTES, pieces - 1
        left = left - LANES if left > LANES else third
        if not pieces:
            break
    p.prepared, p.upcoming = piece, upcoming
    for r in range(rows):
        for v in range(vectors):
            scale = mul(splat(terms.scales[r]), load(p.weights + v * VECTOR_BYTES))
            sums[r * vectors + v] = fma(
                settled(sums[r * vectors + v]), scale,
                load(p.epilogue.bias + 4 * p.to.channel + v * VECTOR_BYTES),
            )
    if ending_of(FLOAT32, p.epilogue) == ANY:
        finish_product(FLOAT32, ANY, rows, vectors, sums, NULL, p)
    else:
        finish_product(FLOAT32, CLAMP, rows, vectors, sums, NULL, p)


cdef inline void add_step(
    int rows, int vectors, vec* sums, const char* inputs, const char* packed
) noexcept nogil:
    cdef vec[3][2] w
    cdef vec[3] x
    cdef vec total
    cdef int r, v, t
    for t in range(3):
        for v in range(vectors):
            w[t][v] = settled(load(packed + (t * vectors + v) * VECTOR_BYTES))
    for r in range(rows):
        for t in range(3):
            x[t] = settled(load_splat(inputs + t * THIRD_BYTES + r * VECTOR_BYTES))
        for v in range(vectors):
            total = fma_in_place(x[2], w[2][v], sums[r * vectors + v])
            sums[r * vectors + v] = fma_in_place(add(x[0], w[1][v]), add(x[1], w[0][v]), total)


cdef Gemm routines = Gemm(multiply, prepare)

ROUTINES = PyCapsule_New(&routines, "gemm", NULL)
TILE_PIXELS, TERMS_BYTES = ROWS, sizeof(Terms)
