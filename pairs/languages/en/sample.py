"""The vocabulary of the English sample log."""

from pairs.languages.base import SampleTemplates

_PRODUCTS = """
    backpack bicycle-helmet blanket blender bookshelf calculator calendar candle ceiling-fan charger chocolate
    coffee-maker curtains cushion dishwasher dog-bed drill envelope extension-cord flashlight garden-hose gloves
    guitar hammer headphones jacket jewelry-box kettle keyboard ladder lantern mascara mattress microphone microwave
    mirror monitor necklace notebook pillow printer refrigerator sandals scissors screwdriver shampoo speaker
    stroller suitcase sunglasses sweater sweatpants television thermometer toaster toothbrush umbrella
    vacuum-cleaner wallet wardrobe water-bottle wrench
"""
_QUALITIES = """
    adjustable aluminum black brown-leather ceramic cheap comfortable cotton electric foldable large lightweight
    orange outdoor portable professional purple rechargeable red-wool stainless-steel unscented waterproof wireless
    wooden yellow
"""
_BRANDS = "brelvix kovanti nordaly quistrel zentorra"
_QUERIES = ["{product}", "{quality} {product}", "{brand} {product}", "{quality} {product} for children"]
_REQUESTS = {
    "delivery": [
        "when will my {product} arrive",
        "I did not receive the {product}",
        "track the parcel with my {product}",
    ],
    "refund": ["I want a refund for the {product}", "please return my money for this {product}", "cancel my {product}"],
    "damage": ["the {product} is broken", "my {product} arrived damaged", "this {product} stopped working yesterday"],
    "stock": [
        "is the {quality} {product} available",
        "do you sell a {brand} {product}",
        "will you restock the {product}",
    ],
    "advice": ["which {product} do you recommend", "what is the difference between these {product} models"],
}
SAMPLE_TEMPLATES = SampleTemplates(_PRODUCTS, _QUALITIES, _BRANDS, _QUERIES, _REQUESTS)
