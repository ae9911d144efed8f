import pytest

from gpudoctor.diagnosis.evidence import Advice, Launch
from gpudoctor.diagnosis.kernel_names import distinct_names, instance_name, short_name, short_names
from gpudoctor.diagnosis.kernel_summaries import savings, summarize
from gpudoctor.diagnosis.kernel_times import KERNEL_LIMIT, OTHER_KERNELS, profile_times, total_time

ADD = "at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<{}>, std::array<char*, 3ul>>"


@pytest.mark.parametrize(
    ("signature", "name"),
    [
        ("_Z4blurILi4EEvPf", "blur<4>"),
        ("void sim::blur<4, float>(float *, Box<int>)", "sim::blur<4, float>"),
        ("copy(Box<int>)", "copy"),
        ("triton_poi_fused_add_0", "triton_poi_fused_add_0"),
        ("void <unnamed>::fill<(bool)1>(int)", "<unnamed>::fill<(bool)1>"),
        ("<unnamed>::fill(int)", "<unnamed>::fill"),
        ("void run<f()::[lambda(int) (instance 2)]>(T1)", "run<f()::[lambda(int) (instance 2)]>"),
        ("std::enable_if<!(T7), void>::type gemv<int, 5>(Params<int>)", "gemv<int, 5>"),
    ],
)
def test_a_name_keeps_its_template_arguments_and_nothing_else(signature, name):
    assert instance_name(signature) == name


def test_names_that_differ_only_far_in_stay_apart_and_short():
    names = [instance_name(f"void k<{'Wide, ' * 300}{last}>(int)") for last in (1, 2)]
    assert (len(set(names)), max(map(len, names)) < 600) == (2, True)
    assert len(set(short_names(names).values())) == 2


def test_a_short_name_says_what_the_kernel_computes_and_how_it_differs():
    assert short_name(ADD.format("float")) == "vectorized_elementwise_kernel<…CUDAFunctor_add…>"
    labels = short_names(ADD.format(each) for each in ("float", "double")).values()
    assert [label.rpartition(" ")[2] for label in labels] == ["[float]", "[double]"]


def test_advice_is_ranked_by_time_and_a_gain_of_one_unit_is_not():
    small = Launch("small", 18_000, advice=[Advice("grid", "", 99)])
    large = Launch("large", 500_000, advice=[Advice("unit", "", 90, local=True), Advice("access", "", 10)])
    ranked = savings(summarize([small, large, large]))
    assert [(each.advice.rule, each.time_ns) for each in ranked] == [("access", 100_000), ("grid", 17_820)]


def test_a_kernels_bottleneck_is_that_of_the_launches_that_take_its_time():
    launches = [Launch("k", 2000, bottleneck="latency")] * 5 + [Launch("k", 90_000, bottleneck="memory")]
    (kernel,) = summarize(launches)
    assert (kernel.typical.bottleneck, kernel.median_ns) == ("memory", 2000)


def test_too_many_kernels_lose_no_time():
    kernels = profile_times([Launch(f"k{number}", 10) for number in range(11_000)], ())
    assert (len(kernels), kernels[-1].name, total_time(kernels)) == (KERNEL_LIMIT + 1, OTHER_KERNELS, 110_000)


def test_overloads_and_rusts_hashed_symbols_stay_apart():
    rust = [f"_ZN3app4fill17h{digit * 16}E" for digit in "ab"]
    names = distinct_names(["scale(float *)", "scale(double *)", "copy(int)", *rust])
    assert list(names.values()) == [
        "scale(float *)",
        "scale(double *)",
        "copy",
        "app::fill #1",
        "app::fill #2",
    ]


def test_a_summarys_average_counts_for_each_of_its_launches():
    many = Launch("k", 10_000, bottleneck="memory", invocations=999)
    (kernel,) = summarize([many, Launch("k", 1_000_000, bottleneck="compute", invocations=1)])
    assert (kernel.launches, kernel.median_ns, kernel.typical.bottleneck) == (1000, 10_000, "memory")
