"""ComfyUI's real frontend in a browser, over a stand-in for its server."""

import json
import os
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from pathlib import Path
from urllib.parse import parse_qs, urlparse

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from camvig_core.io.photo import read_photo, to_tensor

from .user import DOTS, GENERATE, HEIGHT, SLIDE, WIDTH, User

ROOT = Path(__file__).parents[3]
OURS = "/extensions/ComfyUI-CamViG/"

# The core nodes that our templates use: inputs in order, then outputs. A bare name is a menu.
CORE_NODES = {
    "LoadImage": "image > IMAGE MASK",
    "CreateVideo": "images:IMAGE fps:FLOAT > VIDEO",
    "SaveVideo": "video:VIDEO filename_prefix:STRING format codec >",
    "UNETLoader": "unet_name weight_dtype > MODEL",
    "CLIPLoader": "clip_name type device > CLIP",
    "VAELoader": "vae_name > VAE",
    "CLIPVisionLoader": "clip_name > CLIP_VISION",
    "CLIPTextEncode": "text:STRING clip:CLIP > CONDITIONING",
    "CLIPVisionEncode": "clip_vision:CLIP_VISION image:IMAGE crop > CLIP_VISION_OUTPUT",
    "ModelSamplingSD3": "model:MODEL shift:FLOAT > MODEL",
    "WanCameraImageToVideo": "positive:CONDITIONING negative:CONDITIONING vae:VAE width:INT "
    "height:INT length:INT batch_size:INT clip_vision_output:CLIP_VISION_OUTPUT start_image:IMAGE "
    "camera_conditions:WAN_CAMERA_EMBEDDING > CONDITIONING CONDITIONING LATENT",
    "WanVaceToVideo": "positive:CONDITIONING negative:CONDITIONING vae:VAE width:INT height:INT "
    "length:INT batch_size:INT strength:FLOAT control_video:IMAGE control_masks:MASK "
    "reference_image:IMAGE > CONDITIONING CONDITIONING LATENT INT",
    "KSampler": "model:MODEL seed:INT steps:INT cfg:FLOAT sampler_name scheduler "
    "positive:CONDITIONING negative:CONDITIONING latent_image:LATENT denoise:FLOAT > LATENT",
    "VAEDecode": "samples:LATENT vae:VAE > IMAGE",
    "CheckpointLoaderSimple": "ckpt_name > MODEL CLIP VAE",
    "VAEEncodeForInpaint": "pixels:IMAGE vae:VAE mask:MASK grow_mask_by:INT > LATENT",
    "LoadImageMask": "image channel > MASK",
    "LoadMoGeModel": "model_name > MOGE_MODEL",
    "MoGeInference": "moge_model:MOGE_MODEL image:IMAGE resolution_level:INT fov_x_degrees:FLOAT "
    "batch_size:INT force_projection:BOOLEAN apply_mask:BOOLEAN refine_steps:INT "
    "> MOGE_GEOMETRY",
    "PreviewGaussianSplat": "model_3d:FILE_3D_PLY viewport_state:STRING width:INT height:INT "
    "model_3d_info:LOAD3D_MODEL_INFO camera_info:LOAD3D_CAMERA >",
    "RenderSplat": "splat:SPLAT width:INT height:INT frames:INT splat_scale:FLOAT sharpen:FLOAT "
    "headlight_shading:FLOAT opacity_threshold:FLOAT render_style background:STRING bg_image:IMAGE "
    "camera_info:LOAD3D_CAMERA > IMAGE MASK",
    "RebatchImages": "images:IMAGE batch_size:INT > IMAGE",
    "ModelPatchLoader": "name > MODEL_PATCH",
    "WanUni3CControlnetApply": "model:MODEL model_patch:MODEL_PATCH vae:VAE render_video:IMAGE "
    "strength:FLOAT start_percent:FLOAT end_percent:FLOAT > MODEL",
    "WanImageToVideo": "positive:CONDITIONING negative:CONDITIONING vae:VAE width:INT height:INT "
    "length:INT batch_size:INT clip_vision_output:CLIP_VISION_OUTPUT start_image:IMAGE "
    "> CONDITIONING CONDITIONING LATENT",
    "MiniMaxH3FunControlNetApply": "model:MODEL model_patch:MODEL_PATCH vae:VAE strength:FLOAT "
    "start_percent:FLOAT end_percent:FLOAT control_video:IMAGE mask:MASK source_video:IMAGE "
    "> MODEL",
    "MiniMaxH3ReferenceToVideo": "clip:CLIP vae:VAE audio_vae:VAE prompt:STRING width:INT "
    "height:INT length:INT ref_image_size > CONDITIONING LATENT",
    "RandomNoise": "noise_seed:INT > NOISE",
    "BasicGuider": "model:MODEL conditioning:CONDITIONING > GUIDER",
    "KSamplerSelect": "sampler_name > SAMPLER",
    "BasicScheduler": "model:MODEL scheduler steps:INT denoise:FLOAT > SIGMAS",
    "SamplerCustomAdvanced": "noise:NOISE guider:GUIDER sampler:SAMPLER sigmas:SIGMAS "
    "latent_image:LATENT > LATENT LATENT",
    "PreviewImage": "images:IMAGE >",
    "PrimitiveInt": "value:INT > INT",
    "ImageCrop": "image:IMAGE width:INT height:INT > IMAGE",
    "GetImageSize": "image:IMAGE > INT INT",
}


class Backend:
    """Runs prompts as ComfyUI does: once for each entry of a list, with a cache and a history."""

    def __init__(self, pack, inputs):
        self.pack, self.inputs, self.history, self.cache = pack, inputs, {}, {}
        self.asked, self.failures = [], 0

    def object_info(self):
        nodes = {
            name: (node.INPUT_TYPES(), node.RETURN_TYPES, getattr(node, "RETURN_NAMES", ()))
            for name, node in self.pack.NODE_CLASS_MAPPINGS.items()
        }
        for name, signature in CORE_NODES.items():
            inputs, outputs = (side.split() for side in signature.split(">"))
            pairs = (each.partition(":") for each in inputs)
            kinds = {key: (kind or ["-"], {}) for key, _, kind in pairs}
            nodes[name] = {"required": kinds}, outputs, outputs
        pictures = [file.name for file in self.inputs.glob("*.*g")]
        nodes["LoadImage"][0]["required"]["image"] = pictures, {"image_upload": True}
        shared = {
            "category": "-",
            "description": "",
            "python_module": "nodes",
            "output_node": False,
        }
        shown = self.pack.NODE_DISPLAY_NAME_MAPPINGS
        return {
            name: {"name": name, "input": inputs, "output": outputs, "output_name": names, **shared}
            | {"display_name": shown.get(name, name)}
            for name, (inputs, outputs, names) in nodes.items()
        }

    def execute(self, prompt, workflow):
        """Every node. Gives each one's outputs, as lists, and what it shows."""
        results, shown, recipes = {}, {}, {}
        self.pack.camvig_nodes.prompts.completed({"prompt": prompt})

        def visit(key):
            kind, inputs = prompt[key]["class_type"], prompt[key]["inputs"]
            links = {name: link for name, link in inputs.items() if isinstance(link, list)}
            sources = {name: (visit(node), slot) for name, (node, slot) in links.items()}
            recipes[key] = repr((kind, inputs | sources, prompt[key]["_meta"].get("camvig_stamp")))
            if recipes[key] not in self.cache:
                lists = {name: [value] for name, value in inputs.items()}
                lists |= {name: results[node][slot] for name, (node, slot) in links.items()}
                self.cache[recipes[key]] = self._map(kind, lists)
            results[key], shown[key] = self.cache[recipes[key]]
            return recipes[key]

        for key in prompt:
            visit(key)
        extra = {"extra_pnginfo": {"workflow": workflow}}
        self.history[f"run {len(self.history)}"] = {
            "prompt": [0, "", prompt, extra, []],
            "outputs": shown,
        }
        return results, shown

    def _map(self, kind, lists):
        node, outputs, shown = self.pack.NODE_CLASS_MAPPINGS.get(kind), {}, {}
        function = node().run if node else getattr(self, kind)
        for index in range(max(map(len, lists.values()))):
            returned = function(**{name: x[min(index, len(x) - 1)] for name, x in lists.items()})
            returned = returned if isinstance(returned, dict) else {"result": returned}
            for slot, value in enumerate(returned.get("result", ())):
                is_list = hasattr(node, "OUTPUT_IS_LIST") and node.OUTPUT_IS_LIST[slot]
                outputs.setdefault(slot, []).extend(value if is_list else [value])
            for name, values in returned.get("ui", {}).items():
                shown.setdefault(name, []).extend(values)
        return outputs, shown

    def LoadImage(self, image, **_):
        """A picture whose name says so is a batch of two."""
        picture = to_tensor(read_photo(self.inputs / image))
        return picture.repeat(1 + ("batch" in image), 1, 1, 1), picture.new_zeros(1, 64, 64)

    def ImageCrop(self, image, width, height):
        return (image[:, :height, :width],)

    def GetImageSize(self, image):
        return image.shape[2], image.shape[1]


class Server(SimpleHTTPRequestHandler):
    def __init__(self, backend, *args):
        self.backend, self.web = backend, ROOT / backend.pack.WEB_DIRECTORY
        super().__init__(*args, directory=str(files("comfyui_frontend_package") / "static"))

    def do_GET(self):
        url, templates = urlparse(self.path), (ROOT / "workflows").glob("*.json")
        latest = int(parse_qs(url.query).get("max_items", [0])[0])
        answers = {
            "/api/users": lambda: {"storage": "server", "migrated": True},
            "/api/settings": lambda: {"Comfy.TutorialCompleted": True},
            "/api/object_info": self.backend.object_info,
            "/api/extensions": lambda: [OURS + file.name for file in self.web.glob("*.js")],
            "/api/history": lambda: dict(list(self.backend.history.items())[-latest:]),
            "/api/workflow_templates": lambda: {
                "ComfyUI-CamViG": sorted((file.stem for file in templates), reverse=True)
            },
        }
        return self.reply(answers[url.path]()) if url.path in answers else super().do_GET()

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        routes = self.backend.pack.camvig_nodes.viewport.routes.ROUTES
        if (route := self.path.removeprefix("/api")) not in routes:
            return self.reply({})
        self.backend.asked.append(route)
        if self.backend.failures and route == "/camvig/view":
            self.backend.failures -= 1
            return self.send_error(503)
        return self.reply(routes[route](body))

    def translate_path(self, path):
        url = urlparse(path)
        if url.path == "/api/view":
            return str(self.backend.inputs / Path(parse_qs(url.query)["filename"][0]).name)
        if url.path.startswith(OURS):
            return str(self.web / url.path.removeprefix(OURS))
        return super().translate_path(path)

    def reply(self, answer):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="session")
def backend(pack, comfy):
    return Backend(pack, comfy.folder_paths.base / "input")


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium that can reach nothing but loopback."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on the PATH")
    expect.set_options(timeout=60_000)
    quiet = ["gpu", "quic", "background-networking", "component-update", "sync"]
    with sync_playwright() as playwright:
        flags = [f"--disable-{what}" for what in quiet]
        launched = playwright.chromium.launch(executable_path=chromium, args=flags)
        context = launched.new_context(viewport={"width": 1500, "height": 850})
        context.set_default_timeout(120_000)
        context.route(lambda url: urlparse(url).hostname != "127.0.0.1", lambda it: it.abort())
        yield context
        launched.close()


@pytest.fixture(scope="module")
def page(backend, browser):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Server, backend)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page, errors = browser.new_page(), []
        page.on("pageerror", lambda error: errors.append(error.stack or ""))
        page.goto(f"http://127.0.0.1:{server.server_port}")
        page.wait_for_function("() => !!window.app?.extensionManager?.workflow.activeWorkflow")
        yield page
        page.close()
        server.shutdown()
    assert not [stack for stack in errors if OURS in stack]


@pytest.fixture(scope="session")
def dots(backend):
    """A dot on a near card, and one on the wall behind it."""
    photo, depth = np.full((HEIGHT, WIDTH, 3), 110, np.uint8), np.full((HEIGHT, WIDTH), 3.0)
    photo[30:100, 50:110], depth[30:100, 50:110] = (40, 60, 160), 1.5
    for (x, y), colour in DOTS.values():
        photo[y - 4 : y + 4, x - 4 : x + 4] = colour
    for name in "dots.png", "batch.png":
        Image.fromarray(photo).save(backend.inputs / name)
    np.save(backend.inputs / "dots.npy", depth)


@pytest.fixture(scope="module", params=["classic", "vue"])
def user(page, backend, dots, request):
    """A user with classic nodes, and then one with Vue nodes."""
    script = """async (vue) => {
      await app.extensionManager.setting.set("Comfy.Minimap.Visible", false);
      await app.extensionManager.setting.set("Comfy.VueNodes.Enabled", vue);
    }"""
    page.evaluate(script, request.param == "vue")
    user = User(page, backend)
    user.build("path", path=SLIDE, **GENERATE)
    expect(page.locator(".lg-node .camvig-view")).to_have_count(int(request.param == "vue"))
    user.run()
    return user
