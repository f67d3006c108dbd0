// The part of BLAS that NumPy calls. Without one, NumPy multiplies large matrices some 50 times more slowly.
// NumPy passes positive strides only, and asks for no conjugate but in `dotc`.
#include <algorithm>
#include <cstring>
#include <type_traits>

namespace {

constexpr int ROW_MAJOR = 101, NO_TRANSPOSE = 111;

template <class T> struct Matrix {
    T *data;
    long row_stride, column_stride;

    Matrix(T *data, int order, int transpose, long leading) : data(data), row_stride(leading), column_stride(1) {
        if ((order == ROW_MAJOR) != (transpose == NO_TRANSPOSE)) std::swap(row_stride, column_stride);
    }
    T &operator()(long row, long column) const { return data[row * row_stride + column * column_stride]; }
    Matrix transposed() const {
        Matrix other = *this;
        std::swap(other.row_stride, other.column_stride);
        return other;
    }
};

// As many numbers as one instruction takes.
template <class T> struct Lanes { using Vector = T; };
template <> struct Lanes<float> { using Vector = float __attribute__((vector_size(16))); };
template <> struct Lanes<double> { using Vector = double __attribute__((vector_size(16))); };

// A tile of the product stays in registers, and the blocks of the factors that make it stay in the caches.
constexpr long TILE_ROWS = 4, TILE_VECTORS = 2, DEPTH = 256, BLOCK_ROWS = 64, BLOCK_COLUMNS = 256;
template <class T> constexpr long TILE_COLUMNS = TILE_VECTORS * sizeof(typename Lanes<T>::Vector) / sizeof(T);

// Copies rows of a matrix in strips of HEIGHT, each column by column. Zeros fill the last strip.
template <long HEIGHT, class T> void pack(Matrix<const T> from, long top, long rows, long left, long depth, T *to) {
    for (long strip = 0; strip < rows; strip += HEIGHT)
        for (long column = left; column < left + depth; column++)
            for (long row = strip; row < strip + HEIGHT; row++) *to++ = row < rows ? from(top + row, column) : T(0);
}

template <class T> __attribute__((noinline)) void multiply_strips(const T *a, const T *b, long depth, T *tile) {
    typename Lanes<T>::Vector sums[TILE_ROWS][TILE_VECTORS] = {}, row_of_b[TILE_VECTORS];
    for (const T *end = a + depth * TILE_ROWS; a != end; a += TILE_ROWS, b += TILE_COLUMNS<T>) {
        std::memcpy(row_of_b, b, sizeof row_of_b);
#pragma unroll
        for (long row = 0; row < TILE_ROWS; row++)
#pragma unroll
            for (long at = 0; at < TILE_VECTORS; at++) sums[row][at] += a[row] * row_of_b[at];
    }
    std::memcpy(tile, sums, sizeof sums);
}

// With a factor of 0, BLAS does not read the numbers, which may be unset.
template <class T> T scaled(T factor, const T &number) { return factor == T(0) ? T(0) : factor == T(1) ? number : factor * number; }

// C = alpha A B + beta C, where A has m rows and k columns, and B has n columns.
template <class T> void gemm(long m, long n, long k, T alpha, Matrix<const T> a, Matrix<const T> b, T beta, Matrix<T> c) {
    if (c.column_stride != 1) {
        std::swap(m, n), std::swap(a, b);
        a = a.transposed(), b = b.transposed(), c = c.transposed();
    }
    for (long row = 0; row < m; row++)
        for (long column = 0; column < n; column++) c(row, column) = scaled(beta, c(row, column));

    constexpr long WIDTH = TILE_COLUMNS<T>, STEP = DEPTH * sizeof(float) / sizeof(T);
    alignas(16) T block_of_a[BLOCK_ROWS * STEP], block_of_b[BLOCK_COLUMNS * STEP], tile[TILE_ROWS][WIDTH];
    for (long left = 0; left < n; left += BLOCK_COLUMNS)
        for (long inner = 0; inner < k; inner += STEP) {
            long columns = std::min(BLOCK_COLUMNS, n - left), depth = std::min(STEP, k - inner);
            pack<WIDTH>(b.transposed(), left, columns, inner, depth, block_of_b);
            for (long top = 0; top < m; top += BLOCK_ROWS) {
                long rows = std::min(BLOCK_ROWS, m - top);
                pack<TILE_ROWS>(a, top, rows, inner, depth, block_of_a);
                for (long x = 0; x < columns; x += WIDTH)
                    for (long y = 0; y < rows; y += TILE_ROWS) {
                        multiply_strips(block_of_a + y * depth, block_of_b + x * depth, depth, tile[0]);
                        for (long row = 0; row < std::min(TILE_ROWS, rows - y); row++)
                            for (long column = 0; column < std::min(WIDTH, columns - x); column++)
                                c(top + y + row, left + x + column) += alpha == T(1) ? tile[row][column] : alpha * tile[row][column];
                    }
            }
        }
}

template <bool IS_CONJUGATE = false, class T> T dot(long n, const T *x, long x_stride, const T *y, long y_stride) {
#pragma clang fp reassociate(on)
    T sum = 0;
    if constexpr (IS_CONJUGATE)
        for (long at = 0; at < n; at++) sum += ~x[at * x_stride] * y[at * y_stride];
    else if (x_stride == 1 && y_stride == 1)
        for (long at = 0; at < n; at++) sum += x[at] * y[at];
    else
        for (long at = 0; at < n; at++) sum += x[at * x_stride] * y[at * y_stride];
    return sum;
}

template <class T> void axpy(long n, T alpha, const T *x, long x_stride, T *y, long y_stride) {
    for (long at = 0; at < n; at++) y[at * y_stride] += alpha * x[at * x_stride];
}

// y = alpha A x + beta y, reading A in the order in which it lies in memory.
template <class T> void gemv(long m, long n, T alpha, Matrix<const T> a, const T *x, long x_stride, T beta, T *y, long y_stride) {
    for (long row = 0; row < m; row++) y[row * y_stride] = scaled(beta, y[row * y_stride]);
    if (a.column_stride == 1)
        for (long row = 0; row < m; row++) y[row * y_stride] += scaled(alpha, dot(n, &a(row, 0), 1, x, x_stride));
    else
        for (long column = 0; column < n; column++) axpy(m, scaled(alpha, x[column * x_stride]), &a(0, column), a.row_stride, y, y_stride);
}

} // namespace

// `Scalar` is how a factor is passed: a complex one comes by its address. `syrk` fills both triangles of its
// result, where NumPy asks for one and then copies it to the other.
#define DEFINE_FOR_ALL(prefix, T, Scalar) \
    void cblas_##prefix##gemm(int order, int transpose_a, int transpose_b, int m, int n, int k, Scalar alpha, const T *a, int lda, \
                              const T *b, int ldb, Scalar beta, T *c, int ldc) { \
        gemm<T>(m, n, k, alpha, {a, order, transpose_a, lda}, {b, order, transpose_b, ldb}, beta, {c, order, NO_TRANSPOSE, ldc}); \
    } \
    void cblas_##prefix##syrk(int order, int, int transpose, int n, int k, Scalar alpha, const T *a, int lda, Scalar beta, T *c, int ldc) { \
        Matrix<const T> factor{a, order, transpose, lda}; \
        gemm<T>(n, n, k, alpha, factor, factor.transposed(), beta, {c, order, NO_TRANSPOSE, ldc}); \
    } \
    void cblas_##prefix##gemv(int order, int transpose, int m, int n, Scalar alpha, const T *a, int lda, const T *x, int incx, \
                              Scalar beta, T *y, int incy) { \
        if (transpose != NO_TRANSPOSE) std::swap(m, n); \
        gemv<T>(m, n, alpha, {a, order, transpose, lda}, x, incx, beta, y, incy); \
    } \
    void cblas_##prefix##axpy(int n, Scalar alpha, const T *x, int incx, T *y, int incy) { axpy<T>(n, alpha, x, incx, y, incy); }

#define DEFINE_REAL(prefix, T) \
    DEFINE_FOR_ALL(prefix, T, T) \
    T cblas_##prefix##dot(int n, const T *x, int incx, const T *y, int incy) { return dot(n, x, incx, y, incy); }

#define DEFINE_COMPLEX(prefix, T) \
    DEFINE_FOR_ALL(prefix, T, const T &) \
    void cblas_##prefix##dotu_sub(int n, const T *x, int incx, const T *y, int incy, T *sum) { *sum = dot(n, x, incx, y, incy); } \
    void cblas_##prefix##dotc_sub(int n, const T *x, int incx, const T *y, int incy, T *sum) { *sum = dot<true>(n, x, incx, y, incy); }

extern "C" {
DEFINE_REAL(s, float)
DEFINE_REAL(d, double)
DEFINE_COMPLEX(c, _Complex float)
DEFINE_COMPLEX(z, _Complex double)

// NumPy's copy of LAPACK spends most of its time here. This is linked first, and so replaces that copy's own.
int dgemm_(const char *transpose_a, const char *transpose_b, const int *m, const int *n, const int *k, const double *alpha,
           const double *a, const int *lda, const double *b, const int *ldb, const double *beta, double *c, const int *ldc) {
    auto transpose = [](const char *word) { return NO_TRANSPOSE + (*word != 'N' && *word != 'n'); };
    cblas_dgemm(ROW_MAJOR + 1, transpose(transpose_a), transpose(transpose_b), *m, *n, *k, *alpha, a, *lda, b, *ldb, *beta, c, *ldc);
    return 0;
}
}
