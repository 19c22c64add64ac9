"""The Chinese vocabulary and spelling errors of the synthetic shop log."""

import numpy as np

from pairs.languages.base import SampleTemplates
from pairs.languages.zh import pronunciation
from pairs.languages.zh.confusions import load_confusions
from pairs.spelling.characters import symbols
from pairs.spelling.characters.confusions import sample_errors

PRODUCTS = """
    蓝牙耳机 洗衣机 笔记本电脑 电饭煲 保温杯 羽绒服 运动鞋 连衣裙 充电宝 吸尘器 微波炉 行李箱 自行车 打印机 显示器
    电动牙刷 洗发水 防晒霜 榨汁机 加湿器 双肩包 太阳镜 婴儿车 体温计 血压计 螺丝刀 手电筒 垃圾桶 晾衣架 热水器
    键盘 鼠标 窗帘 枕头 沙发 冰箱 空调 雨伞 钱包 台灯 围巾 拖鞋 口罩 帐篷 吉他 书架 地毯 蜂蜜 咖啡 巧克力
"""
ATTRIBUTES = "便携式 不锈钢 大容量 防水 静音 折叠 无线 纯棉 黑色 白色 进口 家用 儿童 智能 加厚 迷你 户外 新款 复古 便宜"
BRANDS = "柯朗仕 沐岚森 纳珀 岚序 kovanti"  # fictional
QUERIES = ["{product}", "{quality}{product}", "{brand}{product}", "{brand} {quality}{product}推荐"]
REQUESTS = {
    "delivery": ["我的{product}什么时候发货", "还没有收到{product}", "查询{product}的物流信息"],
    "refund": ["我想申请{product}的退款", "这个{product}可以退货吗", "取消{product}的订单"],
    "damage": ["{product}收到就是坏的", "我的{product}包装破损了", "{product}昨天突然不能用了"],
    "stock": ["{quality}{product}还有库存吗", "你们卖{brand}的{product}吗", "{product}什么时候补货"],
    "advice": ["哪款{product}比较好用", "这两种{product}有什么区别"],
}
TEMPLATES = SampleTemplates(PRODUCTS, ATTRIBUTES, BRANDS, QUERIES, REQUESTS)
_SUBSTITUTION_RATE, _PINYIN_RATE = 0.015, 0.001  # per character


def inject_text_errors(lines: list[str], rng: np.random.Generator) -> list[str]:
    characters = np.array(list("\n".join(lines)), object)
    intended, draws = symbols.encode_characters(characters.tolist()), rng.random(len(characters))
    is_han = intended >= symbols.FIRST_HAN
    is_replaced, is_pinyin = is_han & (draws < _SUBSTITUTION_RATE), is_han & (draws > 1 - _PINYIN_RATE)
    characters[is_replaced] = symbols.decode_rows(sample_errors(intended[is_replaced], load_confusions(), rng)[:, None])
    characters[is_pinyin] = pronunciation.transcribe_words(symbols.decode_rows(intended[is_pinyin, None]))
    return "".join(characters).split("\n")
