"""The built-in style keywords, and the words in which a text encoder is asked about them."""

# The first eleven are the paper's. Each has clothes typical of it, since item names speak of clothes and not of styles.
_TYPICAL = {
    "casual": "cotton t-shirt, jeans, denim shorts, hoodie, canvas sneakers, flip flops, cardigan, backpack",
    "boho": "fringe suede bag, crochet top, paisley maxi dress, embroidered peasant blouse, kimono, turquoise beads, "
    "feather earrings, gladiator sandals, floppy hat",
    "goth": "black lace corset, skull necklace, velvet choker, platform boots, fishnet tights, pentagram ring",
    "minimalist": "plain white shirt, black tailored trousers, simple shift dress, sleek leather tote, "
    "thin bar necklace",
    "formal": "evening gown, satin stiletto pumps, crystal clutch, diamond drop earrings, long chiffon dress, tuxedo",
    "business casual": "blazer, button-down blouse, pencil skirt, ankle trousers, loafers, structured tote",
    "chic": "silk blouse, tailored wool coat, designer leather handbag, pointed pumps, cat eye sunglasses, midi skirt",
    "cottagecore": "floral prairie dress, gingham pinafore, puff sleeve linen blouse, straw basket, knit cardigan",
    "preppy": "polo shirt, cable knit sweater, pleated plaid skirt, oxford shirt, penny loafers, pearl studs, "
    "monogram tote, striped top, riding boots",
    "punk": "studded leather jacket, band t-shirt, tartan pants, spiked bracelet, combat boots, safety pin earrings",
    "sporty": "running shoes, sports bra, athletic leggings, track jacket, baseball cap, gym bag, sweatpants, trainers",
    "vintage": "1950s swing dress, retro polka dot blouse, cameo brooch, antique locket, mary jane shoes",
    "grunge": "flannel shirt, distressed denim, faded band tee, beanie, lace-up boots, oversized ripped sweater",
    "romantic": "pink lace dress, ruffled blouse, tulle skirt, heart pendant, bow ballet flats, rose print",
    "streetwear": "oversized graphic hoodie, bomber jacket, high top sneakers, snapback, joggers, logo sweatshirt",
    "elegant": "silk sheath dress, pearl necklace, suede pumps, satin clutch, cashmere wrap, gold earrings",
    "beach": "bikini, swimsuit, straw tote, sun hat, flip flops, cover-up, shell necklace",
    "glam": "sequin dress, faux fur coat, metallic heels, glitter clutch, statement crystal earrings",
    "edgy": "black leather biker jacket, ripped skinny jeans, studded ankle boots, chain choker, mesh top, skull print",
    "western": "cowboy boots, cowboy hat, denim shirt, big buckle belt, bandana, fringed suede jacket",
}
KEYWORDS = tuple(_TYPICAL)
WORDINGS = ("{}", "{} style", "{} outfit", "{} fashion look")
TYPICAL_ITEMS = {keyword: items.split(", ") for keyword, items in _TYPICAL.items()}
# A run stores their vectors, so that scoring products loads no text encoder.
BUILT_IN_TEXTS = sorted(
    {wording.format(keyword) for keyword in KEYWORDS for wording in WORDINGS}.union(*TYPICAL_ITEMS.values())
)
