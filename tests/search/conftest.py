import shutil

import polars as pl
import pytest

import pairs

TITLES = """
iPhone 13 Pro Max
iPhone 14
Leather Case for iPhone 14 Pro Max
iPhone 14 Pro Max
PayPal Gift Card
The Idiot, a Novel
Velmora 5/8 in. x 100 ft. Garden Hose
Velmora 5/8 in. x 50 ft. Garden Hose
Velmora 3/4 in. x 50 ft. Garden Hose
4 in. x 8 in. x 2 ft. Cedar Post
2 in. x 4 in. x 8 ft. Cedar Post
Air Conditioner 8,000 BTU
Air Conditioner 10,000 BTU
1/2 in. Ball Valve
1-1/2 in. Ball Valve
Kovanti 18-Volt Cordless Drill TX-450A
Kovanti 18-Volt Cordless Drill TX-450B
Kitchen Faucet with Soap Dispenser
Nordaly Countertop Soap Dispenser in Brushed Nickel
CeraVe Moisturizing Cream
Crave Chocolate Cream
Sony Wireless Speaker
Wireless Keyboard
Key Hooks on a Wooden Board
Folding Deck Chair
Red Wool Socks
Brown Leather Wallet
Weather Station
Unscented Candle
Scented Candle
Men's Cotton Shirts
Women's Cotton Shirts
Running Shorts
Sweatpants XL
Sweatpants XXL
Kombucha Starter Kit
Jalapeño Sauce
Gray Jewelry Box
Stainless Steel Refrigerator
Rechargeable Battery
Chef's Knife
Ceiling Lighting
Grand Piano Stool
无线蓝牙耳机
蓝牙音箱
音乐盒
滚筒洗衣机
笔记本电脑
会计基础教材
东北大米5kg
糖尿病食谱
Nike跑鞋
iPhone 14手机壳
""".strip().splitlines()


@pytest.fixture(scope="session")
def build_index(trained_workdir, tmp_path_factory):
    """Returns a function that creates a workdir with the model and an index of `titles`, whose ids are row indexes."""

    def build_workdir(titles, **options):
        directory = tmp_path_factory.mktemp("search")
        shutil.copytree(trained_workdir / "model", directory / "model")
        pl.DataFrame({"text": titles}).with_row_index("id").write_ndjson(directory / "catalog.jsonl")
        pairs.index(directory / "catalog.jsonl", directory, **options)
        return directory

    return build_workdir


@pytest.fixture(scope="session")
def shared_workdir(build_index):
    return build_index(TITLES)


@pytest.fixture(scope="session")
def index(shared_workdir):
    return pairs.load_index(shared_workdir)


@pytest.fixture
def search_workdir(shared_workdir, tmp_path):
    """A copy of `shared_workdir`, for tests that modify it."""
    return shutil.copytree(shared_workdir, tmp_path / "out")
