"""Calls of PyTorch libraries. Each line is one: an expression of the libraries' modules and the tensors in `inputs`.

Those in EAGER have a size or a branch that depends on data.
"""

import torch
from support.programs.zoo import import_library

MODULES = {
    "K": "kornia", "G": "kornia.geometry", "V": "torchvision.transforms.v2.functional", "O": "torchvision.ops",
    "M": "torchmetrics.functional", "R": "roma", "L": "timm.layers", "H": "transformers", "torch": "torch",
}  # fmt: skip


def make_inputs():
    torch.manual_seed(0)
    corners = torch.rand(5, 2) * 8
    return {
        "x": torch.rand(2, 3, 16, 16), "y": torch.rand(2, 3, 16, 16), "p": torch.rand(2, 9, 2) * 9,
        "q": torch.rand(2, 9, 2) * 9, "v": torch.randn(6, 3), "w": torch.randn(6, 3), "m": torch.randn(6, 3, 3),
        "h": torch.eye(3) + torch.rand(2, 3, 3) / 50, "u": torch.nn.functional.normalize(torch.randn(6, 4)),
        "b": torch.cat([corners, corners + 1 + torch.rand(5, 2) * 5], 1), "s": torch.randn(2, 400),
        "z": torch.randn(12, 4), "t": torch.arange(12) % 4,
    }  # fmt: skip


def compile_expression(line):
    modules = {alias: import_library(name) for alias, name in MODULES.items() if f"{alias}." in line}
    return lambda tensors: eval(line, modules | tensors)


TRACED = """
K.filters.gaussian_blur2d(x, (5, 5), (1.5, 1.5))
K.filters.box_blur(x, 3)
K.filters.median_blur(x, (3, 3))
K.filters.bilateral_blur(x, 3, 0.1, (1.5, 1.5))
K.filters.guided_blur(y, x, 3, 0.1)
K.filters.sobel(x)
K.filters.spatial_gradient(x, order=2)
K.filters.unsharp_mask(x, (3, 3), (1.0, 1.0))
K.filters.motion_blur(x, 3, 30.0, 0.5)
K.filters.blur_pool2d(x, 3)
K.color.rgb_to_hsv(x)
K.color.hsv_to_rgb(x)
K.color.rgb_to_hls(x)
K.color.rgb_to_lab(x)
K.color.lab_to_rgb(x * 50)
K.color.rgb_to_luv(x)
K.color.rgb_to_ycbcr(x)
K.color.rgb_to_yuv420(x)
K.color.rgb_to_grayscale(x)
K.enhance.adjust_hue(x, 0.5)
K.enhance.adjust_saturation(x, 1.5)
K.enhance.adjust_gamma(x, 2.0)
K.enhance.normalize_min_max(x)
K.enhance.sharpness(x, 0.5)
K.enhance.solarize(x, 0.5)
K.morphology.dilation(x, torch.ones(3, 3))
K.morphology.opening(x, torch.ones(3, 3))
K.feature.harris_response(x)
K.feature.gftt_response(x)
K.feature.hessian_response(x)
K.losses.ssim_loss(x, y, 5)
K.losses.total_variation(x)
K.losses.psnr_loss(x, y, 1.0)
K.contrib.extract_tensor_patches(x, 4, 2)
G.warp_perspective(x, h, (12, 12))
G.warp_affine(x, h[:, :2], (12, 12))
G.rotate(x, s[:, 0] * 20)
G.resize(x, (7, 9), antialias=True)
G.pyrdown(x)
G.center_crop(x, (8, 8))
G.get_perspective_transform(p[:, :4], q[:, :4])
G.find_homography_dlt(p, p * 2 + q / 50)
G.transform_points(h, p)
G.axis_angle_to_rotation_matrix(v)
G.quaternion_to_rotation_matrix(u)
G.spatial_soft_argmax2d(x)
G.depth_to_normals(x[:, :1] + 1, h)
V.resize(x, [9, 11])
V.resize(x, [20, 20], V.InterpolationMode.BICUBIC)
V.normalize(x, [0.5, 0.4, 0.3], [0.2, 0.2, 0.3])
V.rotate(x, 30.0, V.InterpolationMode.BILINEAR)
V.affine(x, 10.0, [1, 2], 1.1, [5.0, 0.0], V.InterpolationMode.BILINEAR)
V.perspective(x, [[0, 0], [15, 0], [15, 15], [0, 15]], [[1, 2], [14, 0], [13, 15], [0, 12]])
V.gaussian_blur(x, [3, 5])
V.adjust_hue(x, 0.2)
V.adjust_contrast(x, 1.5)
V.adjust_sharpness(x, 2.0)
V.autocontrast(x)
V.equalize((x * 255).byte())
V.posterize((x * 255).byte(), 3)
V.pad(x, [1, 2], padding_mode="symmetric")
V.erase(x, 2, 3, 4, 5, y[0, :, :4, :5])
V.five_crop(x, [8, 8])
O.box_iou(b, b + 1)
O.generalized_box_iou_loss(b, b + 1)
O.complete_box_iou_loss(b, b + 1)
O.box_convert(b, "xyxy", "cxcywh")
O.clip_boxes_to_image(b, (8, 8))
O.sigmoid_focal_loss(x - 0.5, y)
M.mean_squared_error(v, w)
M.explained_variance(v, w)
M.cosine_similarity(v, w)
M.kl_divergence(v.softmax(1), w.softmax(1))
M.pairwise_euclidean_distance(v, w)
M.pairwise_manhattan_distance(v)
M.audio.scale_invariant_signal_noise_ratio(s, s.roll(1) + s)
M.audio.signal_distortion_ratio(s, s.roll(1) + s, filter_length=16)
M.image.structural_similarity_index_measure(x, y, data_range=1.0, kernel_size=5, sigma=0.5)
M.image.peak_signal_noise_ratio(x, y, 1.0)
M.image.spectral_angle_mapper(x, y)
M.text.perplexity(z[None], t[None])
R.special_procrustes(m)
R.special_gramschmidt(m)
R.rotvec_to_rotmat(v)
R.rotvec_to_unitquat(v)
R.unitquat_to_rotvec(u)
R.unitquat_to_euler("xyz", u)
R.quat_product(u, u.flip(0))
R.unitquat_slerp(u, u.flip(0), s[0, :3].sigmoid())
R.rigid_points_registration(v, w)
L.resample_abs_pos_embed(x.view(2, 16, 48), [5, 5], num_prefix_tokens=0)
L.build_rotary_pos_embed([4, 4], dim=16)[0] * x[0, 0]
L.SpaceToDepth()(x)
L.pool2d_same.avg_pool2d_same(x, [3, 3], [2, 2])
H.TopPLogitsWarper(0.7)(t[:, None], z)
H.TypicalLogitsWarper(0.7)(t[:, None], z)
H.RepetitionPenaltyLogitsProcessor(1.3)(t[:, None], z)
torch.istft(torch.stft(s, 64, window=torch.hann_window(64), return_complex=True), 64, window=torch.hann_window(64))
""".strip().splitlines()

EAGER = """
K.filters.canny(x)
K.filters.laplacian(x, 3)
K.enhance.equalize(x)
K.enhance.equalize_clahe(x, grid_size=(2, 2))
K.losses.dice_loss(x, (y[:, 0] * 3).long())
K.feature.match_mnn(v, w)
O.masks_to_boxes(x[0] > 0.9)
O.remove_small_boxes(b, 2.0)
M.accuracy(z, t, "multiclass", num_classes=4)
M.f1_score(z, t, "multiclass", num_classes=4, average="macro")
M.auroc(z, t, "multiclass", num_classes=4)
M.average_precision(z[:, 0].sigmoid(), t % 2, "binary")
M.calibration_error(z, t, "multiclass", num_classes=4)
M.confusion_matrix(z, t, "multiclass", num_classes=4)
M.spearman_corrcoef(s[0], s[1])
M.pearson_corrcoef(s[0], s[1])
M.retrieval_normalized_dcg(z[:, 0], t)
R.rotmat_to_unitquat(R.rotvec_to_rotmat(v))
""".strip().splitlines()
