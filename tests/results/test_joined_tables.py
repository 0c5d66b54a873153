import pytest

from wildlife_det.core.errors import UserError
from wildlife_det.results.predictions import read_predictions

SIZES = dict.fromkeys(["a.jpg", "b.jpg"], (100, 100))


def read(path, text):
    path.write_text(text)
    return read_predictions(path, sizes=SIZES, animals_only=True)


def test_photos_that_two_joined_tables_share_count_once(tmp_path):
    table = "file,label,score,x_min,y_min,x_max,y_max\na.jpg,gnu,.9,1,2,30,40\nb.jpg,gnu,.9,1,2,30,40\n"
    found = read(tmp_path / "a.csv", table * 2 + "a.jpg,gnu,.8,50,2,90,40\n").by_file
    assert [len(each) for each in found.values()] == [2, 1]


def test_class_numbers_give_way_to_the_names_beside_them(tmp_path):
    table = "image,xmin,ymin,xmax,ymax,confidence,class,name\na.jpg,1,2,30,40,.9,0,person\na.jpg,5,2,9,40,.9,22,zebra"
    assert list(read(tmp_path / "a.csv", table).by_file["a.jpg"].names) == ["zebra"]


@pytest.mark.parametrize("text", ["null", "[1]", '{"annotations": [], "categories": {"0": "animal"}}'])
def test_an_unknown_layout_is_called_so(tmp_path, text):
    with pytest.raises(UserError, match="its layout is not one that is read"):
        read(tmp_path / "a.json", text)
