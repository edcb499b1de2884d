"""Each workload as the other CPU libraries run it at their best.

A builder takes (workload, x, threads) and returns the call to time and a function that
turns the call's result into a NumPy array in x's layout. Graphs are compiled and inputs
converted beforehand. It raises NotImplementedError for work that its library lacks.
"""

import os

import numpy as np

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def need(condition):
    if not condition:
        raise NotImplementedError


class Job:
    """A workload's arguments with defaults filled in, and x as a batch with channels."""

    def __init__(self, workload, x):
        args, self.op = workload["args"], workload["op"]
        self.mode, self.method = args.get("mode", "max"), args.get("method")
        self.size, self.bins = args.get("size"), args.get("output_size")
        self.kernel, self.pad = args.get("kernel"), args.get("padding", 0)
        self.stride = args.get("stride", self.kernel)
        self.indices, self.antialias = args.get("return_indices", False), args.get("antialias", False)
        self.cubic_a = args.get("cubic_a", -0.5)
        layout = args.get("layout", "NCHW")
        self.rank = 3 if "D" in layout else 2
        self.channels_last = layout.endswith("C")
        self.is_image = layout in ("HW", "HWC")
        self.batch = x
        if self.op != "floor":
            self.batch = x if "N" in layout else x[None] if "C" in layout else x[None, None]
        spatial = list(range(1, self.rank + 1))
        self.to_first = [0, self.rank + 1, *spatial]
        self.to_last = [0, *(axis + 1 for axis in spatial), 1]


def torch_operator(job):
    import torch
    import torch.nn.functional as F

    if job.op == "floor":
        return torch.floor
    if job.op == "scale":
        need(job.method != "area")
        linear = ("bilinear", "trilinear")[job.rank - 2]
        mode = {"linear": linear, "cubic": "bicubic", "nearest": "nearest-exact"}.get(job.method, job.method)
        return lambda v: F.interpolate(v, job.size, mode=mode, antialias=job.antialias)
    if job.bins:
        adaptive = getattr(F, f"adaptive_{job.mode}_pool{job.rank}d")
        return lambda v: adaptive(v, job.bins)
    if job.mode == "l2":
        return lambda v: F.avg_pool2d(v * v, job.kernel, job.stride).sqrt_()
    pool = getattr(F, f"{job.mode}_pool{job.rank}d")
    extra = {"count_include_pad": False} if job.mode == "avg" else {"return_indices": job.indices}
    return lambda v: pool(v, job.kernel, job.stride, job.pad, **extra)


def torch_peer(workload, x, threads):
    import torch

    torch.set_num_threads(threads)
    job = Job(workload, x)
    is_bfloat16 = x.dtype.name == "bfloat16"
    t = (
        torch.from_numpy(job.batch.view(np.int16)).view(torch.bfloat16)
        if is_bfloat16
        else torch.from_numpy(job.batch)
    )
    t = t.permute(job.to_first) if job.channels_last else t
    run = torch_operator(job)
    if x.dtype.itemsize == 1 and job.op != "scale":
        t = torch._make_per_tensor_quantized_tensor(t, 1.0, 0)

    def result(y):
        y = y[0] if job.indices else y
        y = y.int_repr() if y.is_quantized else y
        y = y.float() if is_bfloat16 else y
        return (y.permute(job.to_last) if job.channels_last else y).numpy()

    if x.dtype in (np.uint16, np.int16):
        return lambda: run(t.float()).round_().to(t.dtype), result
    return lambda: run(t), result


def onnx_model(job, fused_layout):
    from onnx import helper, numpy_helper

    need(job.mode in ("max", "avg"))
    constants, node = [], helper.make_node
    window = {
        "kernel_shape": [job.kernel] * job.rank,
        "strides": [job.stride] * job.rank,
        "pads": [job.pad] * 2 * job.rank,
    }
    transpose = job.channels_last

    def constant(value):
        constants.append(numpy_helper.from_array(value, f"c{len(constants)}"))
        return constants[-1].name

    if job.op == "floor":
        core = node("Floor", ["a"], ["b"])
    elif job.op == "scale":
        need(job.method in ("nearest", "linear", "cubic"))
        shape = job.batch.shape
        transpose = transpose and not (fused_layout and job.method == "linear")
        channels = shape[-1] if job.channels_last else shape[1]
        sizes = (
            [shape[0], *job.size, channels]
            if job.channels_last and not transpose
            else [shape[0], channels, *job.size]
        )
        core = node(
            "Resize",
            ["a", "", "", constant(np.array(sizes))],
            ["b"],
            mode=job.method,
            nearest_mode="round_prefer_ceil",
            cubic_coeff_a=job.cubic_a,
            **({"antialias": 1, "exclude_outside": 1} if job.antialias else {}),
        )
    elif fused_layout and job.batch.dtype.itemsize == 1 and job.channels_last:
        transpose, quant = False, [constant(np.array(1, np.float32)), constant(np.zeros((), job.batch.dtype))]
        need(not job.bins or (job.bins == 1 and job.mode == "avg"))
        if job.mode == "max":
            core = node("NhwcMaxPool", ["a"], ["b"], domain="com.microsoft", **window)
        else:
            core = node(
                "QLinearGlobalAveragePool" if job.bins else "QLinearAveragePool",
                ["a", *quant, *quant],
                ["b"],
                domain="com.microsoft",
                channels_last=1,
                **({} if job.bins else window),
            )
    elif job.bins:
        need(job.bins == 1)
        core = node("GlobalMaxPool" if job.mode == "max" else "GlobalAveragePool", ["a"], ["b"])
    else:
        need(not job.indices)
        core = node("MaxPool" if job.mode == "max" else "AveragePool", ["a"], ["b"], **window)
    nodes = [core]
    if transpose:
        nodes = [
            node("Transpose", ["x"], ["a"], perm=job.to_first),
            core,
            node("Transpose", ["b"], ["y"], perm=job.to_last),
        ]
    kind = helper.np_dtype_to_tensor_dtype(job.batch.dtype)
    graph = helper.make_graph(
        nodes,
        "one",
        [helper.make_tensor_value_info(nodes[0].input[0], kind, job.batch.shape)],
        [helper.make_tensor_value_info(nodes[-1].output[0], kind, None)],
        constants,
    )
    opsets = [helper.make_opsetid("", 19), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()


def onnxruntime_peer(workload, x, threads):
    import onnxruntime

    job, options = Job(workload, x), onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    session = onnxruntime.InferenceSession(onnx_model(job, fused_layout=True), options)
    feed = {session.get_inputs()[0].name: job.batch}
    return lambda: session.run(None, feed), lambda y: y[0]


def openvino_peer(workload, x, threads):
    import openvino

    job, core = Job(workload, x), openvino.Core()
    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "ENABLE_CPU_PINNING": False,
    }
    request = core.compile_model(
        core.read_model(onnx_model(job, fused_layout=False)), "CPU", settings
    ).create_infer_request()
    request.set_input_tensor(openvino.Tensor(job.batch, shared_memory=True))
    return lambda: request.infer(share_outputs=True), lambda y: y[0]


def litert_peer(workload, x, threads):
    """LiteRT (TensorFlow Lite), which hands most of these operators to XNNPACK."""
    from ai_edge_litert import schema_py_generated as schema
    from litert_layer import one_layer

    job = Job(workload, x)
    need(
        job.channels_last
        and job.rank == 2
        and x.dtype.name in ("float32", "uint8", "int8")
        and not job.indices
    )
    _, h, w, _ = job.batch.shape
    ops, constant = schema.BuiltinOperator, None
    if job.op == "scale":
        need(job.method in ("linear", "nearest") and not job.antialias)
        name = "ResizeBilinear" if job.method == "linear" else "ResizeNearestNeighbor"
        code = ops.RESIZE_BILINEAR if job.method == "linear" else ops.RESIZE_NEAREST_NEIGHBOR
        options, size, constant = getattr(schema, f"{name}OptionsT")(), job.size, job.size
        options.halfPixelCenters = True
    elif job.bins:
        need(job.bins == 1 and job.mode == "avg")
        name, code, options, size, constant = "Reducer", ops.MEAN, schema.ReducerOptionsT(), [1, 1], [1, 2]
        options.keepDims = True
    else:
        name, options = "Pool2D", schema.Pool2DOptionsT()
        code = {"max": ops.MAX_POOL_2D, "avg": ops.AVERAGE_POOL_2D, "l2": ops.L2_POOL_2D}[job.mode]
        # SAME is as much work as our padding, up to one pixel aside.
        options.padding = schema.Padding.SAME if job.pad else schema.Padding.VALID
        options.strideH = options.strideW = job.stride
        options.filterHeight = options.filterWidth = job.kernel
        size = [(v + 2 * job.pad - job.kernel) // job.stride + 1 for v in (h, w)]
    interpreter = one_layer(code, name, options, job.batch, size, constant, threads=threads)
    interpreter.set_tensor(0, job.batch)
    return interpreter.invoke, lambda _: interpreter.get_tensor(1)


def opencv_peer(workload, x, threads):
    import cv2

    cv2.setNumThreads(threads)
    job = Job(workload, x)
    image = x if job.is_image else x[0]
    need(job.op != "floor" and job.rank == 2 and (job.is_image or (job.channels_last and len(x) == 1)))
    if job.op == "scale":
        need(not job.antialias)
        flags = {
            "nearest": cv2.INTER_NEAREST_EXACT,
            "linear": cv2.INTER_LINEAR,
            "cubic": cv2.INTER_CUBIC,
            "area": cv2.INTER_AREA,
        }
        return lambda: cv2.resize(image, job.size[::-1], interpolation=flags[job.method]), np.asarray
    if job.mode in ("max", "min") and job.stride == 1:
        window = np.ones((job.kernel, job.kernel), np.uint8)
        morphology = cv2.dilate if job.mode == "max" else cv2.erode
        return lambda: morphology(image, window), np.asarray
    need(job.mode == "avg" and job.kernel and job.stride == job.kernel)
    size = [v // job.kernel for v in image.shape[1::-1]]
    return lambda: cv2.resize(image, size, interpolation=cv2.INTER_AREA), np.asarray


def pil_image(job, x):
    """The image for the libraries that always antialias. Four channels are independent ones."""
    from PIL import Image

    need(job.op == "scale" and job.is_image and x.dtype == np.uint8)
    need(job.antialias or job.method == "nearest" or (job.method != "area" and job.size[0] > len(x)))
    mode = "L" if x.ndim == 2 else {3: "RGB", 4: "CMYK"}[x.shape[2]]
    return Image.frombytes(mode, x.shape[1::-1], x.tobytes())


def pillow_peer(workload, x, threads):
    from PIL.Image import Resampling

    job = Job(workload, x)
    image = pil_image(job, x)
    method = Resampling[{"linear": "BILINEAR", "cubic": "BICUBIC"}.get(job.method, job.method.upper())]
    return lambda: image.resize(job.size[::-1], method), np.asarray


def pic_scale_peer(workload, x, threads):
    from pic_scale import Plan, Resampling

    job = Job(workload, x)
    image = pil_image(job, x)
    method = getattr(
        Resampling, {"linear": "BILINEAR", "cubic": "BICUBIC"}.get(job.method, job.method.upper())
    )
    plan = Plan(image.size, tuple(job.size[::-1]), method, image.mode, workers=threads)
    return lambda: plan.resize(image), np.asarray


def fast_image_resize_peer(workload, x, threads):
    import cykooz_resizer as fir

    job = Job(workload, x)
    image = pil_image(job, x)
    kind = getattr(fir.PixelType, {"L": "U8", "RGB": "U8x3", "CMYK": "U8x4"}[image.mode])
    source, target = fir.ImageData(*image.size, kind, x.tobytes()), fir.ImageData(*job.size[::-1], kind)
    filters = {
        "linear": fir.FilterType.bilinear,
        "cubic": fir.FilterType.catmull_rom,
        "lanczos": fir.FilterType.lanczos3,
    }
    method = (
        fir.ResizeAlg.nearest() if job.method == "nearest" else fir.ResizeAlg.convolution(filters[job.method])
    )
    options = fir.ResizeOptions(method, use_alpha=False, thread_pool=fir.ResizerThreadPool(threads))
    resizer = fir.Resizer()
    return lambda: resizer.resize(source, target, options), lambda _: np.frombuffer(
        target.get_buffer(), np.uint8
    )


def numpy_peer(workload, x, threads):
    job = Job(workload, x)
    if job.op == "floor":
        return lambda: np.floor(x), np.asarray
    need(job.bins == 1 and job.mode == "avg" and x.dtype == np.float32)
    return lambda: x.mean((1, 2) if job.channels_last else (2, 3)), np.asarray


PEERS = {
    name.removesuffix("_peer"): builder for name, builder in list(globals().items()) if name.endswith("_peer")
}
