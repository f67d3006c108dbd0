//! Every function of `shmem.h`, as a prototype and the C body that hands it to `src/shmem`.
//!
//! A row is repeated for each of its types: `@` is the type's name, `TYPE` its C type and `ELEMENT`
//! its MPI datatype. In a body, `$name(...)` calls that `pub fn` of `src/shmem`. A body that uses
//! `ctx` gives both a function for the default context and a `shmem_ctx_` version. A row whose name
//! has `@_` also gets a C11 generic name, which is its name without the `@_`.

use super::types::*;

pub struct Row {
    pub types: Types,
    pub prototype: String,
    pub body: String,
}

pub struct Section {
    pub title: &'static str,
    pub rows: Vec<Row>,
}

macro_rules! rows {
    ($types:expr; $($prototype:literal => $body:literal,)+) => {
        vec![$(Row { types: $types, prototype: format!($prototype), body: format!($body) }),+]
    };
}

fn join(parts: impl IntoIterator<Item = Vec<Row>>) -> Vec<Row> {
    parts.into_iter().flatten().collect()
}

pub fn sections() -> Vec<Section> {
    let sections = [
        ("Set-up and queries", setup()),
        ("The symmetric heap", heap()),
        ("Teams and contexts", teams()),
        ("Puts and gets", transfers()),
        ("Atomics", atomics()),
        ("Waits and tests", waits()),
        ("Ordering and locks", ordering()),
        ("Collectives on teams", team_collectives()),
        ("Collectives on active sets (deprecated)", active_set_collectives()),
        ("Other deprecated names", deprecated()),
    ];
    sections.map(|(title, rows)| Section { title, rows }).into()
}

fn setup() -> Vec<Row> {
    rows! { UNTYPED;
        "void shmem_init(void)" => "$init(SHMEM_THREAD_SINGLE);",
        "int shmem_init_thread(int requested, int *provided)" => "$init(requested); $query_thread(provided); return 0;",
        "void shmem_query_thread(int *provided)" => "$query_thread(provided);",
        "void shmem_finalize(void)" => "$finalize();",
        "RMPI_SHMEM_NORETURN void shmem_global_exit(int status)" => "$global_exit(status); __builtin_trap();",
        "int shmem_my_pe(void)" => "return $team_my_pe(SHMEM_TEAM_WORLD);",
        "int shmem_n_pes(void)" => "return $team_n_pes(SHMEM_TEAM_WORLD);",
        "int shmem_pe_accessible(int pe)" => "return pe >= 0 && pe < $team_n_pes(SHMEM_TEAM_WORLD);",
        "int shmem_addr_accessible(const void *addr, int pe)" => "return $addr_accessible(addr, pe);",
        "void *shmem_ptr(const void *dest, int pe)" => "return $pointer(SHMEM_TEAM_WORLD, dest, pe);",
        "void *shmem_team_ptr(shmem_team_t team, const void *dest, int pe)" => "return $pointer(team, dest, pe);",
        "void shmem_info_get_version(int *major, int *minor)" => "*major = SHMEM_MAJOR_VERSION; *minor = SHMEM_MINOR_VERSION;",
        "void shmem_info_get_name(char *name)" => "__builtin_strcpy(name, SHMEM_VENDOR_STRING);",
        // The specification has the library ignore this call, which is for a profiler to replace.
        "void shmem_pcontrol(int level, ...)" => "",
    }
}

fn heap() -> Vec<Row> {
    rows! { UNTYPED;
        "void *shmem_malloc(size_t size)" => "return $allocate(1, size);",
        "void *shmem_malloc_with_hints(size_t size, long hints)" => "return $allocate(1, size);",
        "void *shmem_align(size_t alignment, size_t size)" => "return $allocate(alignment, size);",
        "void *shmem_calloc(size_t count, size_t size)" => "return $allocate_zeroed(count, size);",
        "void *shmem_realloc(void *ptr, size_t size)" => "return $reallocate(ptr, size);",
        "void shmem_free(void *ptr)" => "$release(ptr);",
    }
}

fn teams() -> Vec<Row> {
    rows! { UNTYPED;
        "int shmem_team_my_pe(shmem_team_t team)" => "return $team_my_pe(team);",
        "int shmem_team_n_pes(shmem_team_t team)" => "return $team_n_pes(team);",
        "int shmem_team_get_config(shmem_team_t team, long config_mask, shmem_team_config_t *config)"
            => "return $team_get_config(team, config_mask, config);",
        "int shmem_team_translate_pe(shmem_team_t src_team, int src_pe, shmem_team_t dest_team)"
            => "return $team_translate_pe(src_team, src_pe, dest_team);",
        "int shmem_team_split_strided(shmem_team_t parent_team, int start, int stride, int size, \
         const shmem_team_config_t *config, long config_mask, shmem_team_t *new_team)"
            => "return $team_split_strided(parent_team, start, stride, size, config, config_mask, new_team);",
        "int shmem_team_split_2d(shmem_team_t parent_team, int xrange, \
         const shmem_team_config_t *xaxis_config, long xaxis_mask, shmem_team_t *xaxis_team, \
         const shmem_team_config_t *yaxis_config, long yaxis_mask, shmem_team_t *yaxis_team)"
            => "return $team_split_2d(parent_team, xrange, xaxis_config, xaxis_mask, xaxis_team, yaxis_config, yaxis_mask, yaxis_team);",
        "void shmem_team_destroy(shmem_team_t team)" => "$team_destroy(team);",
        "int shmem_ctx_create(long options, shmem_ctx_t *context)" => "return $context_create(SHMEM_TEAM_WORLD, options, context);",
        "int shmem_team_create_ctx(shmem_team_t team, long options, shmem_ctx_t *context)" => "return $context_create(team, options, context);",
        "void shmem_ctx_destroy(shmem_ctx_t context)" => "$context_destroy(context);",
        "int shmem_ctx_get_team(shmem_ctx_t context, shmem_team_t *team)" => "return $context_get_team(context, team);",
    }
}

fn transfers() -> Vec<Row> {
    let data = "TYPE *dest, const TYPE *source";
    let signal = "uint64_t *sig_addr, uint64_t signal, int sig_op";
    let contiguous = |types, put: &str, get: &str| {
        join([("", 1), ("_nbi", 0)].map(|(nbi, blocking)| rows! { types;
            "void shmem_{put}{nbi}({data}, size_t nelems, int pe)" => "$put(ctx, dest, source, 1, 1, nelems, ELEMENT, pe, {blocking});",
            "void shmem_{get}{nbi}({data}, size_t nelems, int pe)" => "$get(ctx, dest, source, 1, 1, nelems, ELEMENT, pe, {blocking});",
            "void shmem_{put}_signal{nbi}({data}, size_t nelems, {signal}, int pe)"
                => "$put_signal(ctx, dest, source, nelems, ELEMENT, sig_addr, &signal, sig_op, pe);",
        }))
    };
    let strided = |types, put: &str, get: &str| {
        rows! { types;
            "void shmem_{put}({data}, ptrdiff_t dst, ptrdiff_t sst, size_t nelems, int pe)" => "$put(ctx, dest, source, dst, sst, nelems, ELEMENT, pe, 1);",
            "void shmem_{get}({data}, ptrdiff_t dst, ptrdiff_t sst, size_t nelems, int pe)" => "$get(ctx, dest, source, dst, sst, nelems, ELEMENT, pe, 1);",
        }
    };
    join([
        contiguous(REALS, "@_put", "@_get"),
        contiguous(SIZES_AND_MEM, "put@", "get@"),
        strided(REALS, "@_iput", "@_iget"),
        strided(SIZES, "iput@", "iget@"),
        rows! { REALS;
            "void shmem_@_p(TYPE *dest, TYPE value, int pe)" => "$put(ctx, dest, &value, 1, 1, 1, ELEMENT, pe, 1);",
            "TYPE shmem_@_g(const TYPE *source, int pe)" => "TYPE value = 0; $get(ctx, &value, source, 1, 1, 1, ELEMENT, pe, 1); return value;",
        },
    ])
}

/// The nonblocking forms complete at once, because their operand lives on the stack.
fn atomics() -> Vec<Row> {
    let update = |types, [plain, fetching]: [&str; 2], op: &str, value: &str| {
        let (parameter, operand) = if value.is_empty() {
            ("TYPE value, ", "&value".into())
        } else {
            ("", format!("&(TYPE){{{value}}}"))
        };
        rows! { types;
            "void shmem_@_atomic_{plain}(TYPE *dest, {parameter}int pe)" => "$update(ctx, dest, {operand}, ELEMENT, {op}, pe);",
            "TYPE shmem_@_atomic_{fetching}(TYPE *dest, {parameter}int pe)"
                => "TYPE old = 0; $fetch_update(ctx, &old, dest, {operand}, ELEMENT, {op}, pe); return old;",
            "void shmem_@_atomic_{fetching}_nbi(TYPE *fetch, TYPE *dest, {parameter}int pe)"
                => "$fetch_update(ctx, fetch, dest, {operand}, ELEMENT, {op}, pe);",
        }
    };
    join([
        rows! { EXTENDED_ATOMIC;
            "TYPE shmem_@_atomic_fetch(const TYPE *source, int pe)" => "TYPE old = 0; $fetch(ctx, &old, source, ELEMENT, pe); return old;",
            "void shmem_@_atomic_fetch_nbi(TYPE *fetch, const TYPE *source, int pe)" => "$fetch(ctx, fetch, source, ELEMENT, pe);",
        },
        rows! { ATOMIC;
            "TYPE shmem_@_atomic_compare_swap(TYPE *dest, TYPE cond, TYPE value, int pe)"
                => "TYPE old = 0; $compare_swap(ctx, &old, dest, &cond, &value, ELEMENT, pe); return old;",
            "void shmem_@_atomic_compare_swap_nbi(TYPE *fetch, TYPE *dest, TYPE cond, TYPE value, int pe)"
                => "$compare_swap(ctx, fetch, dest, &cond, &value, ELEMENT, pe);",
        },
        update(EXTENDED_ATOMIC, ["set", "swap"], "MPI_REPLACE", ""),
        update(ATOMIC, ["inc", "fetch_inc"], "MPI_SUM", "1"),
        update(ATOMIC, ["add", "fetch_add"], "MPI_SUM", ""),
        update(ATOMIC, ["and", "fetch_and"], "MPI_BAND", ""),
        update(ATOMIC, ["or", "fetch_or"], "MPI_BOR", ""),
        update(ATOMIC, ["xor", "fetch_xor"], "MPI_BXOR", ""),
    ])
}

fn waits() -> Vec<Row> {
    const ALL: u8 = 0;
    const ANY: u8 = 1;
    const SOME: u8 = 2;
    let of_arrays = |verb: &str, blocking: u8, result: &str, give: &str| {
        let forms = [
            ("", "TYPE cmp_value", "&cmp_value, 0"),
            ("_vector", "TYPE *cmp_values", "cmp_values, 1"),
        ];
        join(forms.map(|(vector, parameter, values)| {
            let condition = format!("const int *status, int cmp, {parameter}");
            let set = format!("{blocking}, ivars, nelems, status, cmp, {values}, ELEMENT");
            rows! { AWAITED;
                "{result} shmem_@_{verb}_all{vector}(TYPE *ivars, size_t nelems, {condition})" => "{give}$await_many({ALL}, {set}, NULL);",
                "size_t shmem_@_{verb}_any{vector}(TYPE *ivars, size_t nelems, {condition})" => "return $await_many({ANY}, {set}, NULL);",
                "size_t shmem_@_{verb}_some{vector}(TYPE *ivars, size_t nelems, size_t *indices, {condition})"
                    => "return $await_many({SOME}, {set}, indices);",
            }
        }))
    };
    join([
        rows! { AWAITED;
            "void shmem_@_wait_until(TYPE *ivar, int cmp, TYPE cmp_value)" => "$await_one(ivar, cmp, &cmp_value, ELEMENT);",
            "int shmem_@_test(TYPE *ivar, int cmp, TYPE cmp_value)" => "return $test_one(ivar, cmp, &cmp_value, ELEMENT);",
        },
        of_arrays("wait_until", 1, "void", ""),
        of_arrays("test", 0, "int", "return "),
        rows! { UNTYPED;
            "uint64_t shmem_signal_wait_until(uint64_t *sig_addr, int cmp, uint64_t cmp_value)"
                => "return $await_one(sig_addr, cmp, &cmp_value, MPI_UINT64_T);",
            "uint64_t shmem_signal_fetch(const uint64_t *sig_addr)" => "return $signal_fetch(sig_addr);",
        },
    ])
}

fn ordering() -> Vec<Row> {
    rows! { UNTYPED;
        // RMA does not order puts, so a fence has to complete them.
        "void shmem_fence(void)" => "$quiet(ctx);",
        "void shmem_quiet(void)" => "$quiet(ctx);",
        "void shmem_set_lock(long *lock)" => "$set_lock(lock);",
        "int shmem_test_lock(long *lock)" => "return $test_lock(lock);",
        "void shmem_clear_lock(long *lock)" => "$clear_lock(lock);",
    }
}

const REDUCTIONS: [(&str, &str, Types); 7] = [
    ("and", "MPI_BAND", INTEGERS),
    ("or", "MPI_BOR", INTEGERS),
    ("xor", "MPI_BXOR", INTEGERS),
    ("max", "MPI_MAX", REALS),
    ("min", "MPI_MIN", REALS),
    ("sum", "MPI_SUM", NUMBERS),
    ("prod", "MPI_PROD", NUMBERS),
];

fn team_collectives() -> Vec<Row> {
    let data = "shmem_team_t team, TYPE *dest, const TYPE *source";
    let copying = |types, before: &str, after: &str| {
        rows! { types;
            "int shmem_{before}broadcast{after}({data}, size_t nelems, int PE_root)"
                => "$broadcast(team, dest, source, nelems, ELEMENT, PE_root, 1); return 0;",
            "int shmem_{before}collect{after}({data}, size_t nelems)" => "$collect(team, dest, source, nelems, ELEMENT); return 0;",
            "int shmem_{before}fcollect{after}({data}, size_t nelems)" => "$fcollect(team, dest, source, nelems, ELEMENT); return 0;",
            "int shmem_{before}alltoall{after}({data}, size_t nelems)" => "$alltoall(team, dest, source, 1, 1, nelems, ELEMENT); return 0;",
            "int shmem_{before}alltoalls{after}({data}, ptrdiff_t dst, ptrdiff_t sst, size_t nelems)"
                => "$alltoall(team, dest, source, dst, sst, nelems, ELEMENT); return 0;",
        }
    };
    join([
        rows! { UNTYPED;
            "void shmem_barrier_all(void)" => "$barrier(SHMEM_TEAM_WORLD);",
            "void shmem_sync_all(void)" => "$sync(SHMEM_TEAM_WORLD);",
            "int shmem_team_sync(shmem_team_t team)" => "$sync(team); return 0;",
        },
        copying(REALS, "@_", ""),
        copying(MEM_ONLY, "", "@"),
        join(REDUCTIONS.map(|(name, op, types)| rows! { types;
            "int shmem_@_{name}_reduce({data}, size_t nreduce)" => "$reduce(team, dest, source, nreduce, ELEMENT, {op}); return 0;",
        })),
    ])
}

fn active_set_collectives() -> Vec<Row> {
    let data = "TYPE *dest, const TYPE *source";
    let set = "int PE_start, int logPE_stride, int PE_size";
    let team = "$active_set(PE_start, logPE_stride, PE_size, pSync)";
    join([
        rows! { UNTYPED;
            "void shmem_barrier({set}, long *pSync)" => "$barrier({team});",
            "void shmem_sync({set}, long *pSync)" => "$sync({team});",
        },
        rows! { ACTIVE_SET_SIZES;
            "void shmem_broadcast@({data}, size_t nelems, int PE_root, {set}, long *pSync)"
                => "$broadcast({team}, dest, source, nelems, ELEMENT, PE_root, 0);",
            "void shmem_collect@({data}, size_t nelems, {set}, long *pSync)" => "$collect({team}, dest, source, nelems, ELEMENT);",
            "void shmem_fcollect@({data}, size_t nelems, {set}, long *pSync)" => "$fcollect({team}, dest, source, nelems, ELEMENT);",
            "void shmem_alltoall@({data}, size_t nelems, {set}, long *pSync)" => "$alltoall({team}, dest, source, 1, 1, nelems, ELEMENT);",
            "void shmem_alltoalls@({data}, ptrdiff_t dst, ptrdiff_t sst, size_t nelems, {set}, long *pSync)"
                => "$alltoall({team}, dest, source, dst, sst, nelems, ELEMENT);",
        },
        join(REDUCTIONS.map(|(name, op, types)| {
            rows! { types;
                "void shmem_@_{name}_to_all({data}, int nreduce, {set}, TYPE *pWrk, long *pSync)"
                    => "$reduce({team}, dest, source, nreduce, ELEMENT, {op});",
            }
        })),
    ])
}

fn deprecated() -> Vec<Row> {
    let current = join([setup(), heap(), atomics()]);
    let renamed = |types, old: &str, new: &str| {
        let new = format!("{new}(");
        let row = current.iter().find(|row| row.prototype.contains(&new)).expect("a current name");
        Row {
            types,
            prototype: row.prototype.replace(&new, &format!("{old}(")),
            body: row.body.replace("ctx", "SHMEM_CTX_DEFAULT"),
        }
    };
    join([
        vec![
            renamed(UNTYPED, "_my_pe", "shmem_my_pe"),
            renamed(UNTYPED, "_num_pes", "shmem_n_pes"),
            renamed(UNTYPED, "shmalloc", "shmem_malloc"),
            renamed(UNTYPED, "shmemalign", "shmem_align"),
            renamed(UNTYPED, "shrealloc", "shmem_realloc"),
            renamed(UNTYPED, "shfree", "shmem_free"),
            renamed(EXTENDED_ATOMIC, "@_fetch", "@_atomic_fetch"),
            renamed(EXTENDED_ATOMIC, "@_set", "@_atomic_set"),
            renamed(EXTENDED_ATOMIC, "@_swap", "@_atomic_swap"),
            renamed(ATOMIC, "@_cswap", "@_atomic_compare_swap"),
            renamed(ATOMIC, "@_inc", "@_atomic_inc"),
            renamed(ATOMIC, "@_finc", "@_atomic_fetch_inc"),
            renamed(ATOMIC, "@_add", "@_atomic_add"),
            renamed(ATOMIC, "@_fadd", "@_atomic_fetch_add"),
        ],
        rows! { AWAITED;
            "void shmem_@_wait(TYPE *ivar, TYPE cmp_value)" => "$await_one(ivar, SHMEM_CMP_NE, &cmp_value, ELEMENT);",
        },
        rows! { UNTYPED;
            "void start_pes(int npes)" => "$init_until_exit();",
            "void shmem_wait(long *ivar, long cmp_value)" => "$await_one(ivar, SHMEM_CMP_NE, &cmp_value, MPI_INT64_T);",
            "void shmem_wait_until(long *ivar, int cmp, long cmp_value)" => "$await_one(ivar, cmp, &cmp_value, MPI_INT64_T);",
            "long shmem_swap(long *dest, long value, int pe)"
                => "long old = 0; $fetch_update(SHMEM_CTX_DEFAULT, &old, dest, &value, MPI_INT64_T, MPI_REPLACE, pe); return old;",
        },
    ])
}
