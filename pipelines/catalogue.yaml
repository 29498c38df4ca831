# A shop's catalogue: products.* and outfits.* beside its photos. docs/catalogue.md explains the roles.
# Where your columns have other names, give them here, such as {product_id: sku, category: family}.
raw: data/shop
dataset: data/catalogue
column: {}
# Outfits that repeat a look stay in one split. Remove split_by to keep the splits of your own `split` column.
split_by: outfit
shares: [0.7, 0.1, 0.2]
strategy: k*
k: 7
more_negatives:
  - {same: any}
