# The known raw dumps. Check a download with: polyprep verify RAW --manifest data_manifest.yaml
# Hashes were taken from public copies. A file listed without one is checked for presence alone.
dumps:
  maryland:
    credit: Han, Wu, Jiang and Davis, "Learning Fashion Compatibility with Bidirectional LSTMs", ACM MM 2017
    url: https://github.com/xthan/polyvore-dataset
    get: >-
      polyvore.tar.gz (labels) is in that repository. The image URLs are dead, and its README links to a copy of the
      photos at https://www.kaggle.com/datasets/dnepozitek/maryland-polyvore-images. About two thirds of them are also
      at https://huggingface.co/datasets/Marqo/polyvore.
    licence: Apache-2.0 for the repository. The photos belong to third parties.
    files:
      train_no_dup.json:
        outfits: 17316
        git_blob: 45fac021b7b1b9af4ccde3ad7813e51e20f4259d
      valid_no_dup.json:
        outfits: 1497
        sha256: 5ce34742602d857c72d0621ebbd9750023dd8708bf4eb7748d87985fc89043f8
      test_no_dup.json:
        outfits: 3076
        git_blob: ae6fae8265264a287d7d94f80f68538b03933ea0
      category_id.txt:
        optional: true
        sha256: 0fa149516d9003d8829ba6cac2abf833ce3584aa75769709476746a80fc99979
      fill_in_blank_test.json:
        optional: true
        sha256: fedef9de68bbc7bc9b704dca6dcd964fbab2afc33c7d2fe537175e05b30c7958
      fashion_compatibility_prediction.txt:
        optional: true
        sha256: 31699a6dd84714ceb8bd56f1a6616af2a66622fc94478007dd55253909b1358a
  polyvore-outfits:
    credit: Vasileva et al., "Learning Type-Aware Embeddings for Fashion Compatibility", ECCV 2018
    url: https://github.com/mvasil/fashion-compatibility
    get: >-
      https://huggingface.co/datasets/mvasil/polyvore-outfits, with an account that has accepted its terms. It holds
      68,306 outfits, and their photos as Parquet.
    licence: For research and education only. The photos and metadata belong to third parties.
    files:
      polyvore_item_metadata.json: {}
      categories.csv:
        optional: true
        sha256: 01b2b11463e28761e23f629ece3fe0c0c8c8275b075daf04aa2fc0869d27964d
      nondisjoint/train.json: {}
      nondisjoint/valid.json: {}
      nondisjoint/test.json: {}
      disjoint/train.json: {}
      disjoint/valid.json:
        outfits: 3000
        sha256: e3b3e2dca09333f84be8106d7922066c484605c301300314ae8e3c2ec46c7304
      disjoint/test.json: {}
      disjoint/compatibility_valid.txt:
        optional: true
        sha256: 67739342a3cb0a0347c5bda688c989426203df9c0c690c33fa40b3d1c7af0966
      disjoint/fill_in_blank_valid.json:
        optional: true
        sha256: 9179442a35d8e6e874e279836b899868fd8c287a253281c9ba62aada5ac2ce7d
