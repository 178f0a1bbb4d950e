import subprocess
import sys


def test_settings_import_no_imaging_library():
    code = "import sys, mixergan.settings as s; s.Settings().cores; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "mixergan.settings" in modules and not {"cv2", "numpy", "PIL"} & set(modules)
