"""The set-ups in editors/, in the editors themselves. See docs/testing.md for what they need."""

import json
import os
import re
import shutil
import subprocess

import pytest
from sessions import HERE

from harness import BUILD, ROOT, TIMEOUT, WARPGRIND

ON_PATH = {**os.environ, "PATH": f"{WARPGRIND.parent}:{os.environ['PATH']}"}


@pytest.mark.skipif(
    not (shutil.which("nvim") and "NVIM_DAP" in os.environ), reason="needs nvim and NVIM_DAP"
)
def test_neovim(tmp_path):
    (tmp_path / "nvim/plugin").mkdir(parents=True)
    shutil.copy(ROOT / "editors/neovim/warpgrind.lua", tmp_path / "nvim/plugin")
    homes = {f"XDG_{kind}_HOME": str(tmp_path) for kind in ("CONFIG", "DATA", "STATE", "CACHE")}
    command = ["nvim", "--headless", "--cmd", "set rtp+=$NVIM_DAP", ROOT / "examples/pi.cu"]
    done = subprocess.run(
        [*command, "-S", HERE / "neovim_session.lua", "-c", "qa!"],
        env=ON_PATH | homes,
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
        check=True,
    )
    assert done.stdout.replace(", running", "").splitlines() == [
        "14 thread 9 of block 1",
        "15 thread 9 of block 1",
        "14 thread 9 of block 1",
        "16 thread 0 of block 1",
        "16 thread 9 of block 1",
        "16 thread 9 of block 0",
    ], done.stderr


@pytest.fixture
def code_server(tmp_path):
    """The address of VS Code, with a folder that holds pi.cu."""
    (tmp_path / "work").mkdir()
    shutil.copy(ROOT / "examples/pi.cu", tmp_path / "work")
    settings = {
        "workbench.startupEditor": "none",
        "telemetry.telemetryLevel": "off",
        "chat.disableAIFeatures": True,
        "debug.focusEditorOnBreak": False,
        "warpgrind.path": str(WARPGRIND),
    }
    for scope in ("User", "Machine"):
        (tmp_path / "data" / scope).mkdir(parents=True)
        (tmp_path / "data" / scope / "settings.json").write_text(json.dumps(settings))
    command = [
        "code-server",
        f"--user-data-dir={tmp_path}/data",
        f"--extensions-dir={tmp_path}/extensions",
    ]
    command += [f"--disable-{what}" for what in ("telemetry", "update-check", "workspace-trust")]
    offline = os.environ | {
        "XDG_CONFIG_HOME": str(tmp_path),
        "EXTENSIONS_GALLERY": "{}",
        "TMPDIR": str(tmp_path),
    }
    package = BUILD / "share/warpgrind/warpgrind.vsix"
    subprocess.run([*command, f"--install-extension={package}"], env=offline, check=True)
    with subprocess.Popen(
        [*command, "--auth=none", "--bind-addr=127.0.0.1:0", tmp_path / "work"],
        env=offline,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as server:
        try:
            addresses = (re.search(r"listening on (http\S+)", line) for line in server.stdout)
            yield next(filter(None, addresses))[1]
        finally:
            os.killpg(server.pid, 9)


@pytest.mark.skipif(
    not (shutil.which("code-server") and shutil.which("chromedriver")),
    reason="needs code-server and chromedriver",
)
def test_vs_code(code_server):
    from selenium import webdriver
    from selenium.webdriver import ActionChains, Keys
    from selenium.webdriver.support.wait import WebDriverWait

    options = webdriver.ChromeOptions()
    for flag in ("headless", "no-sandbox", "window-size=1500,1000", "disable-dev-shm-usage"):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    service = webdriver.ChromeService(shutil.which("chromedriver"))

    def press(*keys):
        ActionChains(browser).send_keys(*keys).perform()

    def see(selector, text):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.innerText).join()"
        WebDriverWait(browser, TIMEOUT).until(
            lambda _: text in " ".join(browser.execute_script(script, selector).split())
        )

    def command(name, prefix=">"):
        press(Keys.F1)
        see(".quick-input-list", ":")
        field = browser.find_element("css selector", ".quick-input-box input")
        field.send_keys(Keys.CONTROL, "a")
        field.send_keys(prefix + name)
        see(".quick-input-list .monaco-list-row.focused", name)
        press(Keys.ENTER)

    with webdriver.Chrome(options, service) as browser:
        browser.get(code_server)
        see(".explorer-folders-view", "pi.cu")
        command("pi.cu", prefix="")
        see(".view-lines", "count_hits")
        press(Keys.F5)
        see(".exception-widget", "threads of different blocks write and read hits[0]")
        see(".debug-variables", "i = 0")
        see(".debug-call-stack", "thread 0 of block 1")
        command("Focus on Debug Console View")
        see(".repl", "go to the other side")
        press("thread 9", Keys.ENTER)
        see(".debug-variables", "i = 9")
        press("last-write hits[i]", Keys.ENTER)
        see(".repl", "last written by thread 9 of block 0")
        see(".debug-call-stack", "thread 9 of block 0")
        for line in (16, 15):
            browser.execute_script(
                "document.querySelector('.debug-toolbar .codicon-debug-step-back').click()"
            )
            see(".debug-call-stack", f"{line}:1")
