"""API errors that libraries provoke on purpose. Patterns see the call's name, and then the stack."""

from gpudoctor.diagnosis.catalog import KnownProblem

_NCCL = "(?i:nccl)"
_COMMUNICATION = r"(?i:nccl|libuc[pstx]|\buc[pstx]_|libmpi|libfabric|nvshmem|mca_)"
_FRAMEWORK = "(?i:libtorch|libc10|c10::|at::cuda|xla|tensorflow|cupy|libcublas|libcudnn)"

PROBLEMS = (
    KnownProblem(
        "benign.driver-entry-point",
        "harmless",
        "Probably benign: the caller asks whether the driver has a function, and expects this answer.",
        codes=(500,),
        pattern="^(?:cuGetProcAddress|cudaGetDriverEntryPoint)",
    ),
    KnownProblem(
        "benign.nccl-kernel-probe",
        "harmless",
        "Probably benign: the caller tries kernels built for other GPUs, and expects this answer.",
        codes=(209, 98),
        pattern=f"^(?:cudaFunc[GS]etAttribute|cuLibraryGetKernel).*{_NCCL}",
    ),
    KnownProblem(
        "benign.peer-access",
        "harmless",
        "Probably benign: the caller enables peer access twice, and expects this answer.",
        codes=(704,),
        pattern="^(?:cudaDeviceEnablePeerAccess|cuCtxEnablePeerAccess)",
    ),
    KnownProblem(
        "benign.query",
        "harmless",
        "Probably benign: the caller asks whether work has finished, and expects this answer.",
        codes=(600,),
        pattern=r"^cu\w+Query",
    ),
    KnownProblem(
        "benign.pointer-probe",
        "harmless",
        "Probably benign: the caller asks what kind of memory it has, and expects this answer.",
        codes=(1, 201),
        pattern=rf"^(?:cu\w*PointerGetAttribute|cuCtxGetDevice).*{_COMMUNICATION}",
    ),
    KnownProblem(
        "benign.context-probe",
        "harmless",
        "Probably benign: the caller asks whether there is a context yet, and expects this answer.",
        codes=(201,),
        pattern=f"^(?:cuCtxGetDevice|cuCtxGetApiVersion).*(?:{_COMMUNICATION}|{_FRAMEWORK})",
    ),
    KnownProblem(
        "benign.nccl-feature-probe",
        "harmless",
        "Probably benign: the caller tries an optional feature, and expects this answer.",
        codes=(800, 801),
        pattern=f"^(?:cuMemCreate|cuMulticast|cuMemGetHandleForAddressRange).*{_NCCL}",
    ),
)
