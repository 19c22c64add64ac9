import pytest
from hypothesis import given
from hypothesis import strategies as st

import pairs


def search_titles(index, query):
    return [hit.text for hit in index.search([query])[0].hits]


@pytest.mark.parametrize("query", ["iphon14pro max", "ipone14promax", "iph0ne14pro", "iphon14promaxx"])
def test_exact_product_outranks_similar_products_and_accessory(index, query):
    first, *others = search_titles(index, query)
    assert first == "iPhone 14 Pro Max"
    assert {"iPhone 13 Pro Max", "iPhone 14"} < set(others)


@pytest.mark.parametrize(
    ("query", "title", "suggestion"),
    [
        ("pаypal", "PayPal Gift Card", "paypal"),
        ("i d i o t", "The Idiot, a Novel", "idiot"),
        ("REFRIGIRATOR", "Stainless Steel Refrigerator", "refrigerator"),
        ("ceravee", "CeraVe Moisturizing Cream", "cerave"),
        ("kombuca", "Kombucha Starter Kit", "kombucha"),
        ("3/4 inch hoze $12.50", "Velmora 3/4 in. x 50 ft. Garden Hose", "3/4 inch hose $12.50"),
        ("unsented candle", "Unscented Candle", "unscented candle"),
        ("womns shirts", "Women's Cotton Shirts", "womens shirts"),
        ("running shrts", "Running Shorts", "running shorts"),
        ("Men's shrts", "Men's Cotton Shirts", "Men's shirts"),
        ("shrit men", "Men's Cotton Shirts", "shirt men"),
        ("sweatp xxl", "Sweatpants XXL", "sweatpants xxl"),
        ("redwoolsocks", "Red Wool Socks", "red wool socks"),
        ("deckchair", "Folding Deck Chair", "deck chair"),
        ("wireless key board", "Wireless Keyboard", "wireless keyboard"),
        ("brownl eather", "Brown Leather Wallet", "brown leather"),
        ("brand piano stool", "Grand Piano Stool", "grand piano stool"),
        ("因乐", "音乐盒", "音乐"),
        ("音悦", "音乐盒", "音乐"),
        ("蓝牙erji", "无线蓝牙耳机", "蓝牙耳机"),
        ("糖niaobing", "糖尿病食谱", "糖尿病"),
        ("lanyaerji", "无线蓝牙耳机", "蓝牙耳机"),
        ("iphnoe手机壳", "iPhone 14手机壳", "iphone手机壳"),
    ],
)
def test_misspelled_query_returns_title_and_suggestion(index, query, title, suggestion):
    (result,) = index.search([query])
    assert (result.hits[0].text, result.did_you_mean) == (title, suggestion)


@pytest.mark.parametrize(
    ("query", "title"),
    [
        ("iphone 14", "iPhone 14"),
        ("iphone 14 case", "Leather Case for iPhone 14 Pro Max"),
        ("soap dispenser", "Nordaly Countertop Soap Dispenser in Brushed Nickel"),
        ("tx450b", "Kovanti 18-Volt Cordless Drill TX-450B"),
        ("18v drill TX 450 B", "Kovanti 18-Volt Cordless Drill TX-450B"),
        ("5/8\" hose 50'", "Velmora 5/8 in. x 50 ft. Garden Hose"),
        ("2x4x8 post", "2 in. x 4 in. x 8 ft. Cedar Post"),
        ("2inx4inx8ft", "2 in. x 4 in. x 8 ft. Cedar Post"),
        ("10000btu", "Air Conditioner 10,000 BTU"),
        ("1½ inch valve", "1-1/2 in. Ball Valve"),
        ("sweatpants xl", "Sweatpants XL"),
        ("jalapeno", "Jalapeño Sauce"),
        ("jalapen\u0303o", "Jalapeño Sauce"),
        ("grey jewellery", "Gray Jewelry Box"),
        ("batteries", "Rechargeable Battery"),
        ("knives", "Chef's Knife"),
        ("lights", "Ceiling Lighting"),
        ("會計", "会计基础教材"),
        ("\u2f24米", "东北大米5kg"),
        ("nike跑鞋", "Nike跑鞋"),
    ],
)
def test_valid_variant_returns_title_without_suggestion(index, query, title):
    (result,) = index.search([query])
    assert (result.hits[0].text, result.did_you_mean) == (title, None)


@pytest.mark.parametrize(("query", "title"), [("洗衣衣机", "滚筒洗衣机"), ("笔记电脑", "笔记本电脑")])
def test_search_tolerates_inserted_or_deleted_character(index, query, title):
    assert search_titles(index, query)[0] == title


def test_search_matches_synonym_by_embedding(index):
    assert search_titles(index, "fridge")[0] == "Stainless Steel Refrigerator"


def test_brand_outside_catalog_is_not_corrected_to_similar_brand(index):
    assert "Sony Wireless Speaker" not in search_titles(index, "sonos")
    assert index.search(["sonos speaker"])[0].did_you_mean is None


@pytest.mark.parametrize(
    "query", ["vvkqjx", "qz" * 20, "qz " * 20, "zzqx7 jjkw", "", " ", "?!", "🙂", pytest.param("qz" * 10**6, id="long")]
)
def test_gibberish_query_returns_no_hits(index, query):
    (result,) = index.search([query])
    assert (result.hits, result.did_you_mean) == ([], None)


def test_result_is_independent_of_batch_and_top(index, shared_workdir):
    queries = ["gardenhose", "iphon 14", "蓝牙"]
    unbatched = [pairs.load_index(shared_workdir).search([query], top=2)[0].hits for query in queries]
    assert [result.hits[:2] for result in index.search(queries, top=200)] == unbatched


@given(st.text() | st.text("ab蓝牙 01/.,'\"x½&-"))
def test_arbitrary_query_returns_distinct_sorted_hits(index, query):
    hits = index.search([query])[0].hits
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    assert all(0 < hit.score <= 1 for hit in hits)
    assert len({hit.id for hit in hits}) == len(hits)


LONG_TITLES = [
    "Kovanti Tablet 11 Pro, Unlocked with Sharp Display, All-Day Battery Life, Two Cameras, 128GB, Silver",
    "Nordaly Tablet 11 Pro Cover, Black",
    "Velmora Mountain Bike, Aluminum Frame, 21 Speeds, Disc Brakes, Front Suspension, Padded Seat, Green",
    "Nordaly Bike Lock, Black",
    "(Renewed) Kovanti Lawn Mower, Self-Propelled, Variable Speed, Automatic Choke",
    "Nordaly Lawn Mower Blade, 21 in.",
    "O'Brannoc Men's V-Neck Sweater",
    "Turtle Neck Top",
]


@pytest.fixture(scope="module")
def long_title_index(build_index):
    return pairs.load_index(build_index(LONG_TITLES))


@pytest.mark.parametrize(("query", "row"), [("tablet 11 pro", 0), ("bike", 2), ("lawn mower", 4), ("bike lock", 3)])
def test_product_with_long_title_outranks_accessory_with_short_title(long_title_index, query, row):
    assert search_titles(long_title_index, query)[0] == LONG_TITLES[row]


@pytest.mark.parametrize(("query", "suggestion"), [("obrannoc", None), ("o'brannoc", None), ("vneck", "v neck")])
def test_single_letter_prefix_is_not_treated_as_misspelling(long_title_index, query, suggestion):
    (result,) = long_title_index.search([query])
    assert (result.hits[0].text, result.did_you_mean) == (LONG_TITLES[6], suggestion)


def test_valid_word_is_corrected_only_if_best_hit_matches_query(build_index):
    phone_index = pairs.load_index(build_index([f"Phone {number} Max" for number in range(200)]))
    assert phone_index.search(["yoga mat"])[0].did_you_mean is None
    assert phone_index.search(["phone 12 mat"])[0].did_you_mean == "phone 12 max"
