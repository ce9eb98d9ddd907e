"""The other tests run from the checkout, where a file that the wheel lacks is not missed."""

from pathlib import Path
from zipfile import ZipFile

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]
READ_FROM_DISK = ["console/templates", "console/static", "console/locales", "store/migrations"]


def test_the_wheel_holds_templates_static_files_translations_and_migrations(tmp_path):
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with ZipFile(wheel) as archive:
        packed = set(archive.namelist())
    for folder in READ_FROM_DISK:
        needed = {
            path.relative_to(ROOT).as_posix()
            for path in (ROOT / "app" / folder).rglob("*")
            if path.is_file() and "__pycache__" not in path.parts
        }
        assert needed, folder
        assert needed - packed == set()
