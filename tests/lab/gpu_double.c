/* A test double of NVIDIA's driver and libraries that computes on the CPU. Its GPU memory is the heap.
 *
 * With -DFAULT_IN='"name"' and -DFAULT=WRONG, CRASH, HANG or a status, that function misbehaves;
 * with -DFAULT_ON='"uuid"', only on that GPU. It links no C library, so that it also loads on older hosts.
 */
typedef unsigned long size;
void *calloc(size, size), *memcpy(void *, const void *, size);
char *getenv(const char *);
int strcmp(const char *, const char *), pause(void), raise(int);

enum { WRONG = -1, CRASH = -2, HANG = -3 };
#ifndef FAULT_IN
#define FAULT_IN ""
#define FAULT 0
#endif
#ifndef FAULT_ON
#define FAULT_ON getenv("CUDA_VISIBLE_DEVICES")
#endif

static int finish(const char *function, void *result) {
    if (strcmp(function, FAULT_IN) || strcmp(getenv("CUDA_VISIBLE_DEVICES"), FAULT_ON)) return 0;
    if (FAULT == CRASH) raise(11);
    if (FAULT == HANG) pause();
    if (FAULT == WRONG) ((float *)result)[1] += 1;
    return FAULT > 0 ? FAULT : 0;
}
#define FINISH(result) return finish(__func__, result)
#define CREATE(name) int name(void **made) { *made = calloc(16, 8); FINISH(0); }
#define EACH(index, count) for (int index = 0; index < (count); index++)

CREATE(cuDevicePrimaryCtxRetain) CREATE(cuModuleLoadData) CREATE(cuModuleGetFunction)
int cuInit(void) { FINISH(0); }
int cuCtxSetCurrent(void) { return 0; }
int cuCtxSynchronize(void) { return 0; }
int cuDriverGetVersion(int *version) { *version = 12040; return 0; }
int cuGetErrorName(int status, const char **name) { *name = status == 2 ? "CUDA_ERROR_OUT_OF_MEMORY" : 0; return 0; }
int cuDeviceGet(int *device) { *device = 0; return 0; }
int cuDeviceGetAttribute(int *value, int which) { *value = which == 75 ? 8 : 0; return 0; }
int cuMemAlloc_v2(void **address, size bytes) { *address = calloc(bytes, 1); FINISH(0); }
int cuMemcpyHtoD_v2(void *to, void *from, size bytes) { memcpy(to, from, bytes); return 0; }
int cuMemcpyDtoH_v2(void *to, void *from, size bytes) { memcpy(to, from, bytes); return 0; }
int cuLaunchKernel(void *f, int gx, int gy, int gz, int threads, int by, int bz, int shared, void *s, unsigned ***in) {
    EACH(i, threads) (**in)[i] *= (**in)[i];
    FINISH(**in);
}

CREATE(cudnnCreate) CREATE(cudnnCreateTensorDescriptor) CREATE(cudnnCreateFilterDescriptor)
CREATE(cudnnCreateConvolutionDescriptor)
const char *cudnnGetErrorString(int status) { return status == 6 ? "CUDNN_STATUS_ARCH_MISMATCH" : 0; }
#define SHAPE(name) int name(int *d, int a, int b, int n, int c, int h, int w) { \
    d[0] = n; d[1] = c; d[2] = h; d[3] = w; return 0; }
SHAPE(cudnnSetTensor4dDescriptor) SHAPE(cudnnSetFilter4dDescriptor)
int cudnnSetConvolution2dDescriptor(void) { return 0; }
#define AT(t, n, c, h, w) t[(((n) * t##_shape[1] + (c)) * t##_shape[2] + (h)) * t##_shape[3] + (w)]
#define X AT(x, n, c, i + r, j + s)
#define W AT(w, k, c, r, s)
#define Y AT(y, n, k, i, j)
#define PASS(name, a, b, out, sum) \
    int cudnnGetConvolution##name##WorkspaceSize(void *h, void *p, void *q, void *c, void *o, int how, size *bytes) { \
        *bytes = 0; return 0; } \
    int cudnnConvolution##name(void *h, float *alpha, int *a##_shape, float *a, int *b##_shape, float *b, void *conv, \
                               int how, void *space, size bytes, float *beta, int *out##_shape, float *out) { \
        EACH(i, out##_shape[0] * out##_shape[1] * out##_shape[2] * out##_shape[3]) out[i] *= *beta; \
        EACH(n, y_shape[0]) EACH(k, y_shape[1]) EACH(i, y_shape[2]) EACH(j, y_shape[3]) \
            EACH(c, w_shape[1]) EACH(r, w_shape[2]) EACH(s, w_shape[3]) sum * *alpha; \
        FINISH(out); }
PASS(Forward, x, w, y, Y += X * W) PASS(BackwardData, w, y, x, X += W * Y) PASS(BackwardFilter, x, y, w, W += X * Y)

CREATE(cublasCreate_v2)
int cublasSgemm_v2(void *h, int ta, int tb, int m, int n, int k, float *alpha, float *a, int lda, float *b, int ldb,
                   float *beta, float *c, int ldc) {
    EACH(i, m) EACH(j, n) {
        c[i + j * ldc] *= *beta;
        EACH(l, k) c[i + j * ldc] += *alpha * a[i + l * lda] * b[l + j * ldb];
    }
    FINISH(c);
}

struct csr { long rows; int *starts, *columns; float *values; };
CREATE(cusparseCreate)
int cusparseCreateCsr(struct csr **made, long rows, long columns, long count, int *starts, int *places, float *values) {
    *(*made = calloc(1, sizeof **made)) = (struct csr){rows, starts, places, values};
    return 0;
}
int cusparseCreateDnVec(float **made, long count, float *values) { *made = values; return 0; }
int cusparseSpMV_bufferSize(void *h, int op, void *al, void *a, void *x, void *be, void *y, int t, int how, size *n) {
    *n = 0;
    return 0;
}
int cusparseSpMV(void *h, int op, float *alpha, struct csr *a, float *x, float *beta, float *y) {
    EACH(i, a->rows) {
        y[i] *= *beta;
        for (int at = a->starts[i]; at < a->starts[i + 1]; at++) y[i] += *alpha * a->values[at] * x[a->columns[at]];
    }
    FINISH(y);
}

CREATE(cusolverDnCreate)
int cusolverDnSpotrf_bufferSize(void *h, int fill, int n, float *a, int lda, int *count) { *count = 0; return 0; }
int cusolverDnSpotrf(void *h, int fill, int n, float *a, int lda, float *space, int count, int *info) {
    EACH(j, n) for (int i = j; i < n; i++) {
        float rest = a[i + j * lda], root = 1;
        EACH(k, j) rest -= a[i + k * lda] * a[j + k * lda];
        EACH(step, 30) root = (root + rest / root) / 2;
        a[i + j * lda] = i == j ? root : rest / a[j + j * lda];
    }
    *info = 0;
    FINISH(a);
}

CREATE(curandCreateGenerator)
int curandGenerate(void *generator, unsigned *out, size count) {
    out[0] = 0;
    for (unsigned i = 1; i < count; i++) out[i] = out[i - 1] ^ 0x80000000u >> __builtin_ctz(i);
    FINISH(out);
}
